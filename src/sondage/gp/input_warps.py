"""Learnt maps of the inputs, applied before the kernel. Categories pass through unchanged."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import exprel

from sondage.arrays import Array, Mask
from sondage.gp.curved_warps import BetaInputs, LogInputs, SigmoidInputs
from sondage.gp.hidden_layers import Network, WarpPullback
from sondage.gp.priors import Prior


class InputWarp(Protocol):
    prior: Prior

    def __call__(self, theta: Array, X: Array) -> tuple[Array, WarpPullback]: ...


class Unwarped:
    def __init__(self, categorical: Mask) -> None:
        self.prior = Prior.of(0)

    def __call__(self, theta: Array, X: Array) -> tuple[Array, WarpPullback]:
        return X, lambda by_warped: (theta, by_warped)


class Stretch:
    """u = (exp(θc) − 1)/θ with c = x − ½: the length scale changes by exp(θ) across each input's range."""

    def __init__(self, categorical: Mask) -> None:
        self.numeric = ~categorical
        self.prior = Prior.of(int(self.numeric.sum()), 0, 1.0, -8, 8)

    def __call__(self, theta: Array, X: Array) -> tuple[Array, WarpPullback]:
        rates = np.zeros(X.shape[1])
        rates[self.numeric] = theta
        centred = X - 0.5
        t = np.minimum(rates * centred, 50.0)
        ratio = exprel(t)

        def pullback(by_warped: Array) -> tuple[Array, Array]:
            slope, small = np.exp(t), abs(t) < 1e-5
            ratio_slope = np.where(small, 0.5 + t / 3, (slope - ratio) / np.where(small, 1, t))
            return (by_warped * centred**2 * ratio_slope).sum(axis=0)[self.numeric], by_warped * slope

        return centred * ratio, pullback


class Rotate:
    """u = x(I + T), with T off the diagonal: length scales along learnt directions instead of the axes."""

    def __init__(self, categorical: Mask) -> None:
        self.mixed = np.outer(~categorical, ~categorical) & ~np.eye(len(categorical), dtype=bool)
        self.prior = Prior.of(int(self.mixed.sum()), 0, 0.5, -5, 5)

    def __call__(self, theta: Array, X: Array) -> tuple[Array, WarpPullback]:
        mixing = np.eye(X.shape[1])
        mixing[self.mixed] = theta
        return X @ mixing, lambda by_warped: ((X.T @ by_warped)[self.mixed], by_warped @ mixing.T)


@dataclass(frozen=True)
class Frame:
    """Shrinks runs that lie beyond the unit cube into it, as after bounds are narrowed: priors assume that scale."""

    low: Array
    span: Array

    @staticmethod
    def around(X: Array, categorical: Mask) -> "Frame":
        low = np.where(categorical, 0, X.min(axis=0, initial=0))
        return Frame(low, np.where(categorical, 1, X.max(axis=0, initial=1) - low))

    def __call__(self, X: Array) -> Array:
        return (X - self.low) / self.span


INPUT_WARPS: dict[str, Callable[[Mask], InputWarp]] = {
    "none": Unwarped,
    "stretch": Stretch,
    "rotate": Rotate,
    "log": LogInputs,
    "sigmoid": SigmoidInputs,
    "beta": BetaInputs,
    "manifold": Network,
}
