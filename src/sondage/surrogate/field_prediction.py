"""The predictive laws of a curve or a field."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sondage.arrays import Array, Mask
from sondage.errors import InputError
from sondage.surrogate.mixture import Mixture


@dataclass(frozen=True, repr=False)
class FieldPrediction:
    """As a `Prediction`, with one row per point and one column per output."""

    parts: Sequence[Mixture]  # whose values, joined, run through the columns in turn
    columns: int
    outside: Mask

    def _joined(self, values: Sequence[Array]) -> Array:
        return np.concatenate(values).reshape(self.columns, len(self.outside)).T

    def _each(self, figure: Callable[[Mixture], Array]) -> Array:
        return self._joined([figure(part) for part in self.parts])

    @property
    def mean(self) -> Array:
        return self._each(lambda part: part.mean)

    @property
    def variance(self) -> Array:
        return self._each(lambda part: part.variance)

    @property
    def std(self) -> Array:
        return self._each(lambda part: part.std)

    def quantile(self, probability: float) -> Array:
        return self._each(lambda part: part.quantile(probability))

    def interval(self, probability: float = 0.95) -> tuple[Array, Array]:
        low, high = zip(*(part.interval(probability) for part in self.parts), strict=True)
        return self._joined(low), self._joined(high)

    def superquantile(self, alpha: float, tail: str = "upper") -> Array:
        return self._each(lambda part: part.superquantile(alpha, tail))

    def cdf(self, level: Any) -> Array:
        """`level` is one number, one per output, or one per point and output."""
        shape = len(self.outside), self.columns
        if np.shape(level) not in ((), shape[1:], shape):
            raise InputError(f"The level has shape {np.shape(level)}. Give one number, {shape[1]} of them, or {shape}.")
        levels = iter(np.split(np.broadcast_to(level, shape).T.ravel(), len(self.parts)))
        return self._each(lambda part: part.cdf(next(levels)))

    def __repr__(self) -> str:
        return f"FieldPrediction({len(self.outside)} points × {self.columns} outputs, {self.outside.sum()} outside)"
