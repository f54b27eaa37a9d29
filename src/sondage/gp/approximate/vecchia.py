"""The posterior of a GP in which each point depends only on its nearest runs (Vecchia, 1988).

Nearness is measured as the kernel sees it (Katzfuss, Guinness and Lawrence, 2022). The trend is solved once, and its
level again among each point's neighbours. With every run a neighbour, this is the exact posterior.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy.linalg import blas
from scipy.spatial import KDTree

from sondage.arrays import Array, Indices, blocks
from sondage.gp.approximate.base import LEAST_SHARE, Approximate
from sondage.gp.approximate.progress import tracked
from sondage.gp.approximate.sizes import refuse_points
from sondage.gp.differences import differenced
from sondage.gp.kriging import Kriging
from sondage.gp.likelihood import SMALLEST_NUGGET
from sondage.gp.linalg import cholesky, invert_factor, suitable_threads
from sondage.gp.member import Data
from sondage.gp.process import Process

DEFAULT_NEIGHBOURS = 150
SITES_FOR_TREND = 400
# A neighbour may be this much further than the one that it stands in for. In many inputs that saves most of the search.
SLACK = 0.5
PROBING_STEP = 1e-3
POINTS_PER_BLOCK = 256


def metric(process: Process, U: Array) -> Array:
    """A factor for each warped input, such that equal distances lose equal correlation."""
    losses = np.zeros((2, U.shape[1]))
    for point in U[:8]:
        steps = np.diag(np.where(process.categorical, 1, PROBING_STEP))
        for loss, moved in zip(losses, (point + steps, point + 2 * steps), strict=True):
            own = process.diagonal(moved) + process.diagonal(point[None])
            loss += own / 2 - process.correlation(moved, point[None])[:, 0]
    losses = np.maximum(losses / len(U[:8]), 1e-30)
    # The loss grows as the square of the distance for smooth kernels, and more slowly for rough ones.
    steepest = (losses[0] * ~process.categorical).argmax()
    power = np.clip(np.log2(losses[1, steepest] / losses[0, steepest]), 1, 2)
    return np.asarray(losses[0] ** (1 / power) / np.where(process.categorical, 1, PROBING_STEP))


class Runs:
    """The data with each neighbourhood of replicates merged, less the trend, in a tree."""

    def __init__(self, process: Process, data: Data, neighbours: int) -> None:
        labels, precision = data.neighbourhoods, 1 / process.nuggets(data)
        total = np.bincount(labels, precision)
        shares, count = precision / total[labels], len(total)

        def merged(values: Array) -> Array:
            return np.asarray(np.bincount(labels, shares * values), float)

        X = np.column_stack([merged(column) for column in data.X.T])
        X[:, data.categorical] = X[:, data.categorical].round()
        self.process, self.neighbours, self.U = process, min(neighbours, count), process.warp(X)
        self.z, self.terms = merged(process.link.latent(data.y)), process.trend(X)
        self.nugget = np.maximum(1 / total, SMALLEST_NUGGET)
        # Taken in the rows' order, so that more rows leave the choice as it was.
        self.order = np.argsort(np.unique(labels, return_index=True)[1])
        some = self.order[: max(SITES_FOR_TREND, neighbours)]
        self.trend = Kriging.solve(invert_factor(self.factor(some)), self.terms[some], self.z[some])
        self.z -= self.terms @ self.trend.coefficients
        self.metric = metric(process, self.U[some])
        self.tree = KDTree(self.U * self.metric, 32)

    def factor(self, rows: Indices) -> Array:
        def build() -> Array:
            K = self.process.correlation(self.U[rows], self.U[rows])
            K.flat[:: len(K) + 1] += self.nugget[rows]
            return K.T

        return cholesky(build)[0]

    def nearest(self, U: Array, count: int) -> Indices:
        return np.asarray(self.tree.query(U * self.metric, count, eps=SLACK)[1]).reshape(len(U), count)

    def kriged(self, rows: Indices, U: Array, terms: Array) -> tuple[Array, Array, Array]:
        """The mean at points U given these rows; and E and D, for a correlation of k − EEᵀ + DDᵀ."""
        known = np.vstack([self.z[rows], np.ones(len(rows)), self.terms[rows].T])
        columns = np.vstack([known, self.process.correlation(U, self.U[rows])]).T
        whitened = blas.dtrsm(1.0, self.factor(rows), columns, lower=True, overwrite_b=True).T
        known, explained = whitened[: len(known)], whitened[len(known) :]
        found, level_doubt = explained @ known.T, np.zeros(len(U))
        if terms.shape[1]:
            by_level = known @ known[1]
            missing = 1 - found[:, 1]
            found += np.outer(missing, by_level / by_level[1])
            level_doubt = missing / np.sqrt(by_level[1])
        doubt = np.column_stack([level_doubt, (terms - found[:, 2:]) @ self.trend.trend_whitener])
        return terms @ self.trend.coefficients + found[:, 0], explained, doubt

    def moments(self, neighbours: Indices, U: Array, terms: Array) -> tuple[Array, Array]:
        """Of points that take the rows of `neighbours` in turn, starting again when those run out."""
        mean, share, count = np.empty(len(U)), self.process.diagonal(U).copy(), len(neighbours)
        everything = neighbours.shape[1] == len(self.z) and count > 0
        with suitable_threads(self.neighbours):
            for i, rows in enumerate(neighbours[:1] if everything else neighbours):
                points = slice(None) if everything else slice(i, None, count)
                mean[points], explained, doubt = self.kriged(rows, U[points], terms[points])
                share[points] += np.vecdot(doubt, doubt) - np.vecdot(explained, explained)
        return mean, self.process.variance * np.maximum(share, LEAST_SHARE)

    @cached_property
    def anchors(self) -> KDTree:
        """Runs that each stand for a cell of about half a neighbourhood."""
        count = 1 if self.neighbours == len(self.z) else 2 * len(self.z) // max(self.neighbours, 2)
        return KDTree(self.tree.data[self.order[:count]])


@dataclass(frozen=True, eq=False)
class VecchiaView:
    """Points that have other neighbours have no joint law. So each keeps its own variance, and those in one cell take
    the correlations that the runs around the cell leave them. Points in different cells are independent."""

    runs: Runs
    warped: Array
    terms: Array
    mean: Array
    variance: Array

    @cached_property
    def cells(self) -> dict[int, Indices]:
        labels = self.runs.anchors.query(self.warped * self.runs.metric)[1]
        order = np.argsort(labels, kind="stable")
        cells, starts = np.unique(labels[order], return_index=True)
        return dict(zip(cells.tolist(), np.split(order, starts[1:]), strict=False))

    @suitable_threads(DEFAULT_NEIGHBOURS)
    def covariance(self, other: "VecchiaView") -> Array:
        runs, process, K = self.runs, self.runs.process, np.zeros((len(self.mean), len(other.mean)))
        for cell in self.cells.keys() & other.cells.keys():
            own, others = self.cells[cell], other.cells[cell]
            U = np.vstack([self.warped[own], other.warped[others]])
            rows = runs.nearest(runs.U[runs.order[[cell]]], runs.neighbours)[0]
            _, E, D = runs.kriged(rows, U, np.vstack([self.terms[own], other.terms[others]]))
            # A share common to the cell keeps rounding errors from passing for correlations.
            D = np.column_stack([D, np.full(len(U), np.sqrt(10 * LEAST_SHARE))])
            sd = np.sqrt(np.maximum(process.diagonal(U) - np.vecdot(E, E) + np.vecdot(D, D), LEAST_SHARE))
            a, b = slice(len(own)), slice(len(own), None)
            local = process.correlation(U[a], U[b]) - E[a] @ E[b].T + D[a] @ D[b].T
            K[np.ix_(own, others)] = (local / np.outer(sd[a], sd[b])).clip(-1, 1)
        K *= np.sqrt(other.variance)
        K *= np.sqrt(self.variance)[:, None]
        return K

    def take(self, rows: Indices | slice) -> "VecchiaView":
        return VecchiaView(self.runs, *(part[rows] for part in (self.warped, self.terms, self.mean, self.variance)))


@dataclass(frozen=True, eq=False)
class Vecchia(Approximate):
    neighbours: int

    @cached_property
    def solution(self) -> Runs:
        return Runs(self.process, self.data, self.neighbours)

    def _among(self, neighbours: Indices, X: Array) -> VecchiaView:
        U, terms = self.process.warp(X), self.process.trend(X)
        return VecchiaView(self.solution, U, terms, *self.solution.moments(neighbours, U, terms))

    def _neighbours(self, X: Array) -> Indices:
        return self.solution.nearest(self.process.warp(X), self.solution.neighbours)

    def at(self, X: Array) -> VecchiaView:
        return self._among(self._neighbours(X), X)

    def gradients(self, X: Array) -> tuple[Array, Array]:
        """With the neighbours held, since the mean takes a small step where they change."""
        return differenced(partial(self._among, self._neighbours(X)), X, self.data.categorical)

    def left_out(self, rows: Indices) -> tuple[Array, Array]:
        runs, moments = self.solution, np.empty((2, len(rows)))
        if len(runs.z) == 1:
            return np.zeros(len(rows)), np.full(len(rows), self.process.variance)
        for block in tracked("Checking the fit", blocks(len(rows), POINTS_PER_BLOCK)):
            own = self.data.neighbourhoods[rows[block]]
            found = runs.nearest(runs.U[own], min(runs.neighbours + 1, len(runs.z)))
            others = np.take_along_axis(found, np.argsort(found == own[:, None], kind="stable"), axis=1)[:, :-1]
            moments[:, block] = runs.moments(others, runs.U[own], runs.terms[own])
        return moments[0], moments[1]

    def condition(self, more: Data) -> Self:
        return self.posterior(self.data.extend(more))

    def layout(self) -> Any:
        return self.neighbours

    @classmethod
    def restored(cls, process: Process, data: Data, log_evidence: float, flexibility: float, layout: Any) -> Self:
        refuse_points("vecchia", int(layout), data)
        return cls(process, data, log_evidence, flexibility, int(layout))
