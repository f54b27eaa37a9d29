"""Rows that share their inputs, collapsed to one mean each, so that cost follows the number of distinct inputs.

With τ each row's noise variance, a site's mean weighs its rows by 1/τ and has the variance τ̄ = 1/Σ(1/τ). What is left
of the rows is independent of the process, and adds Σ(z − z̄)²/τ to Q, and Σ log τ − log τ̄ to log|C|.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from sondage.arrays import Array, Indices
from sondage.gp.kriging import SMALLEST_RESIDUAL, Marginal, fit_term
from sondage.gp.member import Data


def site_count(data: Data) -> int:
    return int(data.sites.max()) + 1


def leading(data: Data, sites: int) -> Data:
    """Every row of the first so many sites."""
    return data if sites >= site_count(data) else data.take(np.flatnonzero(Sites.of(data).labels < sites))


@dataclass(frozen=True)
class RowDensity:
    """A `Marginal` of all the rows. Only `W` is by site."""

    value: float
    variance: float
    residual: float
    alpha: Array
    W: Array
    by_log_nugget: Array


@dataclass(frozen=True)
class Sites:
    labels: Indices  # of each row, numbered in the order of first appearance
    first: Indices  # each site's first row

    @staticmethod
    def of(data: Data) -> "Sites":
        first = np.unique(data.sites, return_index=True)[1]
        return Sites(np.argsort(np.argsort(first))[data.sites], np.sort(first))

    def __len__(self) -> int:
        return len(self.first)

    def followed_by(self, more: "Sites") -> "Sites":
        return Sites(
            np.append(self.labels, more.labels + len(self)), np.append(self.first, more.first + len(self.labels))
        )

    def nuggets(self, nugget: Array) -> Array:
        return nugget if len(self) == len(nugget) else np.asarray(1 / np.bincount(self.labels, 1 / nugget))

    def means(self, z: Array, nugget: Array) -> Array:
        if len(self) == len(z):
            return z
        return np.asarray(np.bincount(self.labels, z * (self.nuggets(nugget)[self.labels] / nugget)), float)

    def sums(self, by_row: Array) -> Array:
        return by_row if len(self) == len(by_row) else np.asarray(np.bincount(self.labels, by_row), float)

    def whitened(self, factor: Array, by_site: Array, by_row: Array, nugget: Array) -> Array:
        """A column for each vector given, whose inner products are those under C⁻¹. `factor` is by site."""
        means = by_row if len(self) == len(nugget) else np.array([self.means(each, nugget) for each in by_row])
        columns: Array = blas.dtrsm(1.0, factor, np.concatenate([by_site, means]).T, lower=True, overwrite_b=True)
        if len(self) == len(nugget):
            return columns
        scatter = (by_row - means[:, self.labels]) / np.sqrt(nugget)
        return np.vstack([columns, np.pad(scatter, ((len(by_site), 0), (0, 0))).T])

    def density(
        self, factor: Array, terms: Array, z: Array, nugget: Array, restricted: bool, variance: float | None
    ) -> RowDensity:
        """`factor` and `terms` are by site, and `z` and `nugget` by row."""
        means = self.means(z, nugget)
        site = Marginal.of(factor, terms, means, restricted, variance)
        if len(self) == len(z):
            return RowDensity(**vars(site), by_log_nugget=0.5 * site.W.diagonal() * nugget)
        pooled, scatter = self.nuggets(nugget), z - means[self.labels]
        shares, residual = pooled[self.labels] / nugget, site.residual + float(scatter @ (scatter / nugget))
        site_freedom, freedom = (count - restricted * terms.shape[1] for count in (len(self), len(z)))
        variance = (residual + SMALLEST_RESIDUAL) / freedom if variance is None else variance

        determinants = site.value - fit_term(site.residual, site.variance, site_freedom)
        value = (
            determinants + fit_term(residual, variance, freedom) + 0.5 * (np.log(nugget).sum() - np.log(pooled).sum())
        )
        precision = site.W.diagonal() + site.alpha**2 / site.variance
        W = blas.dsyr(1 / site.variance - 1 / variance, site.alpha, a=site.W, lower=True, overwrite_a=True)
        alpha = scatter / nugget + shares * site.alpha[self.labels]
        by_log_nugget = 0.5 * (1 - shares + shares * (pooled * precision)[self.labels] - nugget * alpha**2 / variance)
        return RowDensity(float(value), variance, residual, alpha, W, by_log_nugget)
