"""Learnt maps of the inputs, applied before the kernel. Categories pass through unchanged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Protocol

import numpy as np
from scipy.special import exprel

from sondage.arrays import Array, Mask
from sondage.gp.curved_warps import Bends, BetaInputs, LogInputs, SigmoidInputs
from sondage.gp.hidden_layers import Network, WarpPullback
from sondage.gp.priors import Prior

# Origins, in ranges. A power of an input that reaches zero would be infinitely steep there, so it gets a stand-in.
NEAREST, STAND_IN, FAR = 0.05, 0.3, 1e6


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
        ratio, slope = exprel(t), np.exp(t)
        moves = cache(lambda: (centred**2 * exprel_slope(t, slope, ratio))[None, :, self.numeric])
        return centred * ratio, Bends(self.numeric, slope, moves)


def exprel_slope(t: Array, exponential: Array, ratio: Array) -> Array:
    """The derivative of (eᵗ − 1)/t, from eᵗ and that ratio."""
    small = abs(t) < 1e-5
    return np.where(small, 0.5 + t / 3, (exponential - ratio) / np.where(small, 1, t))


class Power:
    """Each input's own value to a learnt power λ, from the logarithm at 0 to no warp at 1 and beyond (Box and Cox).

    `origins` say how far below each input's range its zero lies, in ranges: −1 or less for a negative input. With v
    the logarithm scaled to [−½, ½] and T that scale, the power is a stretch of v at the rate λT; θ = (λ − 1)T. An
    input with no origin is just stretched. Beyond the range the warp goes straight on.
    """

    def __init__(self, categorical: Mask, origins: Sequence[float | None]) -> None:
        self.numeric = ~categorical
        given = np.array([FAR if origin is None else origin for origin in origins]).clip(-FAR, FAR)
        distances = np.maximum(given, -1 - given)
        self.origins = np.where(distances < NEAREST, np.where(given < -0.5, -1 - STAND_IN, STAND_IN), given)
        self.spans = np.log1p(1 / self.origins)
        # Physics favours powers near 0, so λ is expected at 0.4 ± 0.7.
        is_true, spans = ((distances >= NEAREST) & (abs(given) < FAR))[self.numeric], self.spans[self.numeric]
        centres, spreads = np.where(is_true, -0.6 * spans, 0.0), np.where(is_true, np.hypot(0.7 * spans, 0.3), 1.0)
        self.prior = replace(Prior.of(len(spans), 0, 1, -12, 8), centre=centres, spread=spreads)

    def __call__(self, theta: Array, X: Array) -> tuple[Array, WarpPullback]:
        rates, inside = self.spans.copy(), X.clip(0, 1)
        rates[self.numeric] += theta
        v = np.log1p(inside / self.origins) / self.spans - 0.5
        t = rates * v
        ratio, growth = exprel(t), np.exp(t)
        slopes, beyond = growth / (self.spans * (inside + self.origins)), X - inside
        moves = cache(lambda: (v * (v * exprel_slope(t, growth, ratio) + slopes * beyond))[None, :, self.numeric])
        return np.where(self.numeric, v * ratio + slopes * beyond, X), Bends(self.numeric, slopes, moves)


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

    def origins(self, origins: Sequence[float | None]) -> tuple[float | None, ...]:
        """Each input's zero moves with its runs."""
        each = zip(origins, self.low.tolist(), self.span.tolist(), strict=True)
        return tuple(None if origin is None else (origin + low) / span for origin, low, span in each)


INPUT_WARPS: dict[str, Callable[[Mask], InputWarp]] = {
    "none": Unwarped,
    "stretch": Stretch,
    "rotate": Rotate,
    "log": LogInputs,
    "sigmoid": SigmoidInputs,
    "beta": BetaInputs,
    "manifold": Network,
}
