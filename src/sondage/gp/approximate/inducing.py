"""The posterior of a GP that sees its data through m inducing points Z, at O(m²) a row.

With K_ZZ = LLᵀ and v(x) = L⁻¹k(Z, x), the process is v(x)·w + f(x)·β plus a remainder of variance r = k(x, x) − v·v,
for w ~ N(0, I) and a flat prior on β. FITC (Snelson and Ghahramani, 2006) adds r to each row's noise. The variational
posterior (Titsias, 2009) leaves it out, except on rows that have no noise, where nothing else could take the misfit.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import blas

from sondage.arrays import Array, Indices, blocks
from sondage.gp.approximate.base import LEAST_SHARE, Approximate, without_own_rows
from sondage.gp.approximate.progress import report, tracked
from sondage.gp.approximate.sizes import refuse_points
from sondage.gp.likelihood import SMALLEST_NUGGET
from sondage.gp.linalg import cholesky, independent_rows, invert_factor, times
from sondage.gp.member import Data
from sondage.gp.process import Process
from sondage.gp.replicates import Sites

ROWS_PER_BLOCK = 1024
DEFAULT_POINTS = 1000
CANDIDATES_PER_POINT, FEWEST_CANDIDATES, MOST_CANDIDATES = 2, 1000, 8000
# The remainder is negligible once it is below the variance of a mean of this share of the rows.
NEGLIGIBLE_SHARE = 0.5


def placed(process: Process, data: Data, most: int, least: float = 0.0) -> Array:
    """Each point in turn goes to the row that those before it explain least, until none has a remainder of `least`."""
    report("Placing inducing points", 0)
    count = max(min(CANDIDATES_PER_POINT * most, MOST_CANDIDATES), FEWEST_CANDIDATES)
    rows = Sites.of(data).first[:count]
    exact = replace(data.take(rows), noise=np.zeros(len(rows)))
    return exact.X[independent_rows(process.noisy_correlation(exact), least + 2 * SMALLEST_NUGGET)[0][:most]]


def negligible(process: Process, data: Data) -> float:
    """A remainder that the noise would hide."""
    nugget = float(np.median(process.nuggets(data.take(slice(ROWS_PER_BLOCK)))))
    return float(np.clip(nugget / (NEGLIGIBLE_SHARE * len(data)), SMALLEST_NUGGET, 0.01))


def default_points(process: Process, data: Data, most: int = DEFAULT_POINTS) -> Array:
    points = process.spec.points
    return placed(process, data, points) if points else placed(process, data, most, negligible(process, data))


@dataclass(frozen=True)
class Rows:
    """Some rows as the inducing points see them."""

    features: Array  # (n, m + p)
    remainder: Array
    z: Array
    nugget: Array
    absorbs: Array  # 1 where the remainder counts as noise

    @cached_property
    def noise(self) -> Array:
        return self.nugget + self.absorbs * self.remainder

    def sums(self, into: Array | None = None) -> Array:
        """The lower triangle of ΦᵀΛ⁻¹Φ, for Φ = [features, z]."""
        whitened = np.column_stack([self.features, self.z])
        whitened /= np.sqrt(self.noise)[:, None]
        return np.asarray(blas.dsyrk(1.0, whitened.T, float(into is not None), into, lower=True, overwrite_c=True))


class Basis:
    """The features [v, f − Gᵀv], whose weights are w + Gβ and β, for G = L⁻¹f(Z).

    The kernel all but spans the trend, so with f itself as a feature, what tells them apart would be lost in rounding.
    """

    def __init__(self, process: Process, points: Array) -> None:
        self.process, self.points, self.warped = process, points, process.warp(points)
        self.correlation = process.correlation(self.warped, self.warped) + SMALLEST_NUGGET * np.eye(len(points))
        self.whitener = invert_factor(cholesky(lambda: self.correlation.copy("F"))[0])
        self.G = self.whitener @ process.trend(points)

    def __len__(self) -> int:
        return len(self.points)

    def at(self, X: Array) -> tuple[Array, Array]:
        """Features and remainders."""
        U = self.process.warp(X)
        v = times(self.whitener, self.process.correlation(U, self.warped))
        remainder = np.maximum(self.process.diagonal(U) - np.vecdot(v, v), 0)
        return np.hstack([v, self.process.trend(X) - v @ self.G]), remainder

    def rows(self, data: Data) -> Rows:
        process = self.process
        absorbs = np.full(len(data), process.spec.approximation == "fitc") | (data.noise == 0)
        return Rows(*self.at(data.X), process.link.latent(data.y), process.nuggets(data), absorbs.astype(float))

    def kernel_weights(self, weights: Array) -> Array:
        """w, from weights of the features along the last axis."""
        return weights[..., : len(self)] - weights[..., len(self) :] @ self.G.T

    def solved(self, sums: Array) -> "Weights":
        precision, m = sums[:-1, :-1].copy("F"), len(self)
        precision[np.diag_indices(m)] += 1
        precision[m:, :m] -= self.G.T
        precision[m:, m:] += self.G.T @ self.G
        # The first features can outweigh the last by 18 decades.
        sizes = np.sqrt(precision.diagonal())
        precision /= sizes
        precision /= sizes[:, None]
        whitener = invert_factor(cholesky(lambda: precision.copy("F"))[0])
        whitener /= sizes
        return Weights(whitener, (whitener @ sums[-1, :-1]) @ whitener)


@dataclass(frozen=True)
class Weights:
    whitener: Array  # W, with WᵀW their covariance in units of σ²
    mean: Array


@dataclass(frozen=True)
class InducingView:
    process: Process
    warped: Array
    spanned: Array  # (n, m): v
    doubt: Array  # (n, m + p): Wφ
    mean: Array
    variance: Array

    def covariance(self, other: "InducingView") -> Array:
        K = self.process.correlation(self.warped, other.warped)
        K -= self.spanned @ other.spanned.T
        K += self.doubt @ other.doubt.T
        K *= self.process.variance
        return K

    def take(self, rows: Indices | slice) -> "InducingView":
        parts = self.warped, self.spanned, self.doubt, self.mean, self.variance
        return InducingView(self.process, *(part[rows] for part in parts))


@dataclass(frozen=True, eq=False)
class Inducing(Approximate):
    points: Array

    @cached_property
    def basis(self) -> Basis:
        return Basis(self.process, self.points)

    @cached_property
    def solution(self) -> Weights:
        size = sum(self.basis.G.shape) + 1
        sums = np.zeros((size, size), order="F")
        for block in tracked(f"Fitting {len(self.data):,} rows", blocks(len(self.data), ROWS_PER_BLOCK)):
            sums = self.basis.rows(self.data.take(block)).sums(sums)
        return self.basis.solved(sums)

    def at(self, X: Array) -> InducingView:
        (features, remainder), weights, process = self.basis.at(X), self.solution, self.process
        doubt = times(weights.whitener, features.copy())
        variance = process.variance * np.maximum(remainder + np.vecdot(doubt, doubt), LEAST_SHARE)
        spanned = features[:, : len(self.points)]
        return InducingView(process, process.warp(X), spanned, doubt, features @ weights.mean, variance)

    def left_out(self, rows: Indices) -> tuple[Array, Array]:
        data, weights = self.data, self.solution
        mean, doubt, remainder, absorbed = np.empty((4, len(rows)))
        for block in blocks(len(rows), ROWS_PER_BLOCK):
            seen = self.basis.rows(data.take(rows[block]))
            mean[block], remainder[block] = seen.features @ weights.mean, seen.remainder
            absorbed[block] = seen.noise - seen.nugget
            doubt[block] = (times(weights.whitener, seen.features) ** 2).sum(axis=1)
        added = np.zeros(len(data))
        added[data.neighbourhoods[rows]] = absorbed
        noise = self.process.nuggets(data) + added[data.neighbourhoods]
        mean, doubt = without_own_rows(data, rows, self.link.latent(data.y), noise, mean, doubt)
        return mean, self.process.variance * np.maximum(doubt + remainder, LEAST_SHARE)

    def layout(self) -> Any:
        return self.points.tolist()

    @classmethod
    def restored(cls, process: Process, data: Data, log_evidence: float, flexibility: float, layout: Any) -> Self:
        points = np.asarray_chkfinite(layout, float).reshape(-1, data.X.shape[1])
        if len(points) > len(data):
            raise ValueError("more points than rows")
        refuse_points("fitc", len(points), data)
        return cls(process, data, log_evidence, flexibility, points)
