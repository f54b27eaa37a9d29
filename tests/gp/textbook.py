"""Slow, literal formulas that share no algebra with the library."""

from math import exp, sqrt

import numpy as np

from sondage.gp.member import Data

PROFILES = {
    "squared_exponential": lambda r: exp(-r * r / 2),
    "rational_quadratic": lambda r: (1 + r * r / 4) ** -2,
    "matern52": lambda r: (1 + sqrt(5) * r + 5 * r * r / 3) * exp(-sqrt(5) * r),
    "matern32": lambda r: (1 + sqrt(3) * r) * exp(-sqrt(3) * r),
    "matern12": lambda r: exp(-r),
}
STRUCTURES = ["joint", "isotropic", "product", "anova", "additive"]
INPUT_WARPS, OUTPUT_WARPS = ["none", "stretch", "rotate"], ["none", "log", "shifted_log"]
NOISES = {"learnt": None, "exact": 0.0, "given": 0.05, "per row": np.linspace(0, 0.2, 100)}


def runs(noise="learnt", count=14, seed=0):
    """Two numbers and a category, with a positive result."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.random((count, 2)), np.arange(count) % 3])
    y = np.exp(np.sin(5 * X[:, 0]) + X[:, 1] ** 2 + 0.3 * (X[:, 2] == 1)) + 0.1 * rng.random(count)
    sd = None if NOISES[noise] is None else np.resize(NOISES[noise], count)
    return Data(X, y, sd, np.array([False, False, True]))


def warped(name, theta, X, categorical):
    U, numeric = X.copy(), np.flatnonzero(~categorical)
    if name == "stretch":
        for i, rate in zip(numeric, theta, strict=True):
            U[:, i] = np.expm1(rate * (X[:, i] - 0.5)) / rate
    if name == "rotate":
        for (i, j), share in zip([(i, j) for i in numeric for j in numeric if i != j], theta, strict=True):
            U[:, j] += share * X[:, i]
    return U


def correlation(spec, kernel_theta, warp_theta, A, B, categorical):
    k, d, scales = PROFILES[spec.kernel], len(categorical), np.exp(kernel_theta)

    def one(a, b):
        gaps = np.where(categorical, a != b, abs(a - b))
        if spec.structure == "product" and spec.kernel != "rational_quadratic":
            return np.prod([k(r) for r in gaps / scales])
        if spec.structure in ("joint", "isotropic", "product"):
            return k(np.linalg.norm(gaps / scales))
        each, odds = np.array([k(r) for r in gaps / scales[:d]]), scales[d : 2 * d]
        if spec.structure == "anova":
            return np.prod((1 + odds * each) / (1 + odds))
        return (odds @ each + k(np.linalg.norm(gaps / scales[2 * d :]))) / (odds.sum() + 1)

    A, B = (warped(spec.input_warp, warp_theta, X, categorical) for X in (A, B))
    return np.array([[one(a, b) for b in B] for a in A])


def monomials(trend, X, categorical):
    numeric, ones = X[:, ~categorical], np.ones((len(X), 1))
    parts = {"none": [ones[:, :0]], "constant": [ones], "linear": [ones, numeric]}
    return np.hstack(parts.get(trend, [ones, numeric, numeric**2]))


def kriging(member, data, X):
    """Latent mean and covariance from the bordered system of universal kriging, at the member's hyperparameters."""
    process, kinds = member.process, data.categorical

    def prior(A, B):
        return member.scale * correlation(process.spec, process.kernel_theta, process.warp_theta, A, B, kinds)

    z, F = member.link.latent(data.y), monomials(process.spec.trend, data.X, kinds)
    K = prior(data.X, data.X) + np.diag(member.noise(data.X, z, data.noise))
    cross = np.vstack([prior(data.X, X), monomials(process.spec.trend, X, kinds).T])
    solved = np.linalg.solve(np.block([[K, F], [F.T, np.zeros((F.shape[1],) * 2)]]), cross)
    return solved[: len(z)].T @ z, prior(X, X) - cross.T @ solved


def differences(function, x, step=1e-6):
    """Central differences along the last axis of x."""
    return np.stack([(function(x + h) - function(x - h)) / (2 * step) for h in step * np.eye(x.shape[-1])], axis=-1)
