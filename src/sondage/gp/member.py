"""The contract between a model and everything built on it.

A member is a latent Gaussian process z(x) with an increasing link, y = link(z). Mixtures, value of
information and goals are written against this file alone.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from sondage.arrays import Array, Indices, Mask
from sondage.gp.links import Link

SAME_SITE_DECIMALS = 9


@dataclass(frozen=True)
class Data:
    X: Array  # (n, d): bounded inputs on the unit interval, unbounded ones as scores, categories as codes
    y: Array  # (n,), in the output's own units
    noise: Array | None  # (n,) known standard deviations, or None where noise is to be learnt
    categorical: Mask  # (d,)

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def sites(self) -> Indices:
        """A label per row that replicates share. Labels follow the inputs' order, not the rows'."""
        labels = np.zeros(len(self), np.intp)
        # Input by input, since the first few usually tell all rows apart.
        for column in self.X.T:
            if labels.max(initial=0) + 1 >= len(self):
                break
            values, ranks = np.unique(column.round(SAME_SITE_DECIMALS), return_inverse=True)
            labels = np.unique(labels * len(values) + ranks, return_inverse=True)[1]
        return labels

    @cached_property
    def neighbourhoods(self) -> Indices:
        """Like `sites`, but also joining runs so close that one is the other's copy, rounded."""
        points = self.X[np.unique(self.sites, return_index=True)[1]]
        reach = min(1e-4, 0.01 / len(points))
        # Points that are close are close along any line too, which rules out most of them cheaply.
        line = np.sqrt(np.arange(2.0, points.shape[1] + 2))
        places = points @ (line / line.sum())
        order = places.argsort()
        close = np.diff(places[order]) <= 1.001 * reach
        suspects = order[np.append(close, False) | np.append(False, close)]
        pairs = suspects[KDTree(points[suspects]).query_pairs(reach, p=np.inf, output_type="ndarray")]
        if not len(pairs):
            return self.sites
        links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(points), len(points)))
        return np.asarray(connected_components(links, directed=False)[1][self.sites])

    def take(self, rows: Indices | slice) -> "Data":
        return Data(self.X[rows], self.y[rows], None if self.noise is None else self.noise[rows], self.categorical)

    def extend(self, more: "Data") -> "Data":
        noise = None if self.noise is None or more.noise is None else np.append(self.noise, more.noise)
        return Data(np.vstack([self.X, more.X]), np.append(self.y, more.y), noise, self.categorical)


class View(Protocol):
    """A member's latent Gaussian at a set of points. It keeps the work that covariances need again."""

    @property
    def mean(self) -> Array: ...

    @property
    def variance(self) -> Array: ...

    def covariance(self, other: Any) -> Array:
        """(m, m′) covariance with another view from the same member."""

    def take(self, rows: Indices | slice) -> "View": ...


class Source(Protocol):
    """The law of a run's result, on which its value rests. Every member is a source, and so is each cheaper level."""

    @property
    def link(self) -> Link: ...

    @property
    def rounding(self) -> float:
        """The latent variance that is only there to keep the arithmetic stable."""

    def at(self, X: Array) -> View: ...

    def noise(self, X: Array, z: Array, given: Array | None = None) -> Array:
        """Variance that a measurement adds at X, near latent values z. `given` is its sd in the output's units."""


class Member(Source, Protocol):
    """An immutable fitted model. All moments are latent; `link` turns them into the output's units."""

    @property
    def name(self) -> str: ...

    @property
    def log_evidence(self) -> float:
        """Log density of the data in the output's units, penalised for what was fitted to them."""

    @property
    def flexibility(self) -> float:
        """Degrees of freedom that its hyperparameters use, per site. The more, the more held-out errors flatter it."""

    def gradients(self, X: Array) -> tuple[Array, Array]:
        """(m, d) derivatives of the mean and of the variance."""

    def held_out(self, count: int | None = None) -> tuple[Array, Array, Array]:
        """Each row's mean and variance, predicted without any row of its neighbourhood, and its noise variance.

        With a `count`, a member that pays for each row may stop after so many.
        """

    def condition(self, more: Data) -> Self:
        """The member that has also seen `more`, with the same hyperparameters."""

    def state(self) -> dict[str, Any]:
        """Plain JSON values from which, with the data, the member is rebuilt."""
