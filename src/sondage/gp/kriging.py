"""The algebra of universal kriging, for any covariance: the density of the results, and what they say elsewhere."""

from dataclasses import dataclass
from functools import cached_property
from math import log, pi

import numpy as np
from scipy.linalg import blas, lapack, solve_triangular

from sondage.arrays import Array, Indices, blocks
from sondage.gp.linalg import orthonormalise, times

# A trend can explain the data exactly; this stands for what rounding leaves.
SMALLEST_RESIDUAL = 1e-26


def fit_term(residual: float, variance: float, freedom: int) -> float:
    return 0.5 * (residual / variance + freedom * log(2 * pi * variance))


@dataclass(frozen=True)
class Marginal:
    """z ~ N(Fβ, σ²C), with β integrated out (restricted) or at its best."""

    value: float  # minus the log density
    variance: float  # σ²
    residual: float  # Q, the weighted sum of squared residuals
    alpha: Array  # C⁻¹(z − Fβ)
    W: Array  # 2·∂value/∂C, in the lower triangle

    @staticmethod
    def of(factor: Array, terms: Array, z: Array, restricted: bool, variance: float | None) -> "Marginal":
        """Overwrites `factor`, the lower factor of C. Without a `variance`, the most likely one is taken."""
        # One QR of L⁻¹[F z] gives the trend's determinant, Q, and the direction of the residual.
        basis, upper = orthonormalise(blas.dtrsm(1.0, factor, np.column_stack([terms, z]), lower=True))
        pivots, freedom = upper.diagonal(), len(z) - restricted * terms.shape[1]
        residual = float(pivots[-1] ** 2)
        variance = (residual + SMALLEST_RESIDUAL) / freedom if variance is None else variance
        value = fit_term(residual, variance, freedom) + np.log(factor.diagonal()).sum()
        value += restricted * np.log(abs(pivots[:-1])).sum()

        # W = C⁻¹ − (the trend's part, if restricted) − ααᵀ/σ².
        solved = blas.dtrsm(1.0, factor, basis, lower=True, trans_a=True)
        alpha = solved[:, -1] * pivots[-1]
        solved[:, -1] = alpha / np.sqrt(variance)
        inverse, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
        W = blas.dsyrk(-1.0, solved if restricted else solved[:, -1:], 1.0, inverse, lower=True, overwrite_c=True)
        return Marginal(float(value), variance, residual, alpha, W)


@dataclass(frozen=True)
class Kriging:
    """The data seen through L⁻¹, where C = LLᵀ and L⁻¹F = QR."""

    whitener: Array  # (n, n): L⁻¹
    basis: Array  # (n, p): Q
    trend_whitener: Array  # (p, p): R⁻¹
    coefficients: Array  # (p,)
    residual: Array  # (n,): L⁻¹(z − Fβ)

    @staticmethod
    def solve(whitener: Array, terms: Array, z: Array) -> "Kriging":
        basis, upper = np.linalg.qr(whitener @ terms)
        whitened = whitener @ z
        inverse, explained = solve_triangular(upper, np.eye(len(upper))), basis.T @ whitened
        return Kriging(whitener, basis, inverse, inverse @ explained, whitened - basis @ explained)

    @cached_property
    def alpha(self) -> Array:
        return self.residual @ self.whitener

    def whiten(self, rows: Array, back: bool = False) -> Array:
        """L⁻¹, or with `back` L⁻ᵀ, applied to each row in place."""
        return times(self.whitener, rows, back)

    def explain(self, cross: Array, terms: Array) -> tuple[Array, Array]:
        """From points' covariances k with the data, which are overwritten: L⁻¹k, and R⁻ᵀf − QᵀL⁻¹k."""
        explained = self.whiten(cross)
        return explained, terms @ self.trend_whitener - explained @ self.basis

    def at(self, cross: Array, terms: Array) -> tuple[Array, Array, Array]:
        """Those two, and the mean."""
        explained, doubt = self.explain(cross, terms)
        return explained, doubt, terms @ self.coefficients + explained @ self.residual

    def held_out(self, sites: Indices) -> tuple[Array, Array]:
        """Each row's error and its variance in units of C, when predicted without any row of its site.

        Dubrule (1983): with P the precision less the trend, a site's errors are P_ss⁻¹α_s, of covariance P_ss⁻¹.
        """
        alpha, by_trend = self.alpha, self.whitener.T @ self.basis
        error, variance = np.empty(len(sites)), np.empty(len(sites))
        order = np.argsort(sites, kind="stable")
        sizes = np.bincount(sites)[sites[order]]
        for size in np.unique(sizes):
            groups = order[sizes == size].reshape(-1, size)
            for rows in (groups[block] for block in blocks(len(groups), 256)):
                columns, trend = self.whitener.T[rows], by_trend[rows]
                precision = columns @ columns.mT
                # A site that alone fixes a trend term has no precision left; the ridge keeps it finite.
                ridge = 1e-13 * precision * np.eye(size)
                covariance = np.linalg.inv(precision - trend @ trend.mT + ridge)
                error[rows] = (covariance @ alpha[rows, None])[..., 0]
                variance[rows] = abs(covariance.diagonal(axis1=1, axis2=2))
        return error, variance
