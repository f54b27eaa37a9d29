"""What every kind of input can do."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sondage.arrays import Array, Mask

Value = float | int | str | bool
ROUNDING = 1e-9


class Input(ABC):
    """Maps values to a column and back. A number's range of interest lies on the unit interval."""

    @abstractmethod
    def encode(self, values: NDArray[Any]) -> Array:
        """The column for these values, not finite where a value is impossible."""

    @abstractmethod
    def decode(self, column: Array) -> NDArray[Any]:
        """The nearest values that may be set."""

    @abstractmethod
    def draw(self, uniform: Array) -> Array:
        """From uniform numbers to the column, as the input varies in service."""

    @abstractmethod
    def slope(self, column: Array) -> Array:
        """The derivative of the column by the value."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Plain JSON values, from which `Space.from_state` rebuilds the input."""

    @property
    def expects(self) -> str:
        return "a finite number"

    @property
    def counts(self) -> bool:
        """Whether whole values are handed over as integers."""
        return False

    @property
    def settings(self) -> float:
        """How many values may be set."""
        return math.inf

    def every(self) -> Array:
        """The column of all values that may be set, where they can be counted."""
        return self.draw((np.arange(self.settings) + 0.5) / self.settings)

    def from_scores(self, scores: Array) -> Array:
        """Like `draw`, from standard normal numbers, which keep their digits in both tails."""
        from scipy.special import ndtr

        return self.draw(ndtr(scores))

    def cover(self, uniform: Array) -> Array:
        """From uniform numbers to the column, evenly over where runs are made."""
        return self.draw(uniform)

    def surprise(self, column: Array) -> Array:
        """A number whose square is twice the fall in log density from the likeliest value: a normal law's score."""
        return np.zeros_like(column)

    def snap(self, column: Array) -> Array:
        return self.encode(self.decode(column))

    def outside(self, column: Array) -> Mask:
        return abs(column - 0.5) > 0.5 + ROUNDING
