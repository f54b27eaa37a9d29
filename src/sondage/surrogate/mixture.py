"""The predictive law at a set of points: a mixture of the members' linked Gaussians."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from sondage.arrays import Array, Indices, Mask, blocks
from sondage.errors import InputError
from sondage.gp.links import Link
from sondage.names import match

POINTS_PER_BLOCK = 20_000


@dataclass(frozen=True, repr=False)
class Mixture:
    """Every method gives one value per point, in the output's units."""

    weights: Array  # (q,)
    links: Sequence[Link]
    latent_means: Array  # (q, m)
    latent_variances: Array  # (q, m)

    def __len__(self) -> int:
        return int(self.latent_means.shape[1])

    def take(self, points: Indices | Mask) -> "Mixture":
        return Mixture(self.weights, self.links, self.latent_means[:, points], self.latent_variances[:, points])

    def _members(self, points: Indices | slice = slice(None)) -> Iterator[tuple[float, Link, Array, Array]]:
        return zip(
            self.weights,
            self.links,
            self.latent_means[:, points],
            self.latent_variances[:, points],
            strict=True,
        )

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        mean, variance = np.empty(len(self)), np.empty(len(self))
        for block in blocks(len(self), POINTS_PER_BLOCK):
            means, variances = np.array([link.moments(m, v) for _, link, m, v in self._members(block)]).swapaxes(0, 1)
            mean[block] = self.weights @ means
            variance[block] = self.weights @ (variances + (means - mean[block]) ** 2)
        return mean, variance

    @property
    def mean(self) -> Array:
        return self._moments[0]

    @property
    def variance(self) -> Array:
        return self._moments[1]

    @property
    def std(self) -> Array:
        return np.sqrt(self.variance)

    def _cdf(self, level: Array, points: Indices | slice = slice(None)) -> Array:
        parts = (w * ndtr((link.latent(level) - m) / np.sqrt(v)) for w, link, m, v in self._members(points))
        return np.asarray(np.minimum(sum(parts), 1.0))

    def cdf(self, level: Any) -> Array:
        """The probability of a value at or below `level`, which is one number or one per point."""
        if np.shape(level) not in ((), (1,), (len(self),)):
            raise InputError(
                f"The level has shape {np.shape(level)}. Give one number, or one for each of {len(self)} points."
            )
        if not all(isinstance(value, Real) for value in np.ravel(level)[:1]):
            raise InputError(f"The level is {level!r}. Give a number.")
        return self._cdf(np.asarray(level, float))

    def quantile(self, probability: float) -> Array:
        from scipy.optimize.elementwise import find_root

        score, found = ndtri(_share(probability, "The probability")), np.empty(len(self))
        for block in blocks(len(self), POINTS_PER_BLOCK):
            # The mixture's quantile lies between those of its members.
            each = np.array([link.output(m + score * np.sqrt(v)) for _, link, m, v in self._members(block)])
            low, high = each.min(axis=0), each.max(axis=0)
            found[block] = low
            if len(each) > 1:
                points = np.arange(block.start, block.stop)
                root = find_root(
                    lambda level, at: self._cdf(level, at.astype(int)) - probability,
                    (low, high),
                    args=(points,),
                    tolerances={"fatol": 1e-11 * min(probability, 1 - probability)},
                )
                # Rounding can put the root just outside a bracket that is all but closed.
                found[block] = np.where(np.isnan(root.x), np.where(root.f_bracket[0] > 0, low, high), root.x)
        return found

    def interval(self, probability: float = 0.95) -> tuple[Array, Array]:
        """The central interval that holds the value with this probability."""
        tail = (1 - _share(probability, "The probability")) / 2
        return self.quantile(tail), self.quantile(1 - tail)

    def superquantile(self, alpha: float, tail: str = "upper") -> Array:
        """The mean of the highest share 1 − α of values, or of the lowest for `tail="lower"`."""
        side = 1.0 if match(str(tail), ["upper", "lower"], "tail") == "upper" else -1.0
        if alpha == 0:
            return self.mean
        level = self.quantile(0.5 + side * (_share(alpha, "alpha") - 0.5))
        return level + side * np.exp(np.minimum(self.log_excess(level, side), 600)) / (1 - alpha)

    def log_excess(self, level: Array, side: float) -> Array:
        """log E[(y − level)₊] for side 1, and log E[(level − y)₊] for side −1. `level` broadcasts against points."""
        parts = [np.log(w) + link.log_excess(m, np.sqrt(v), level, side) for w, link, m, v in self._members()]
        return np.asarray(np.logaddexp.reduce(parts))

    def margin(self, level: float, side: float) -> Array:
        """The normal score of the probability of a value above `level` (side 1) or below it, exact in both tails."""
        at = np.array(level, float)
        t = np.array([side * (m - link.latent(at)) / np.sqrt(v) for _, link, m, v in self._members()]).clip(-1e6, 1e6)
        passes, fails = (np.logaddexp.reduce(np.log(self.weights)[:, None] + log_ndtr(s * t)) for s in (1, -1))
        return np.asarray(np.where(passes < fails, 1, -1) * ndtri_exp(np.minimum(passes, fails)))


@dataclass(frozen=True, repr=False)
class Prediction(Mixture):
    """What `predict` returns. `outside` marks the points beyond the ranges that the model knows."""

    outside: Mask = field(kw_only=True)

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=6):
            return f"Prediction(mean={self.mean}, std={self.std}, outside={self.outside.sum()} of {len(self)})"


def _share(value: float, what: str) -> float:
    if not isinstance(value, Real) or not 0 < value < 1:
        raise InputError(f"{what} is {value!r}. Give a number between 0 and 1, such as 0.95.")
    return float(value)
