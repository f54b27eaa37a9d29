"""The kinds of input that the user sets freely: real, stepped, integer and categorical."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real as Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sondage.arrays import Array, Mask
from sondage.errors import InputError
from sondage.limits import MAX_CHOICES
from sondage.names import fold, listing
from sondage.space.columns import as_number, is_blank
from sondage.space.kind import ROUNDING, Input, Value


def finite(value: object, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Number) or not math.isfinite(value):
        raise InputError(f"{what} is {value!r}. Give a finite number.")
    return float(value)


@dataclass(frozen=True)
class Real(Input):
    """A number from `low` to `high`; on a log scale with `log`; only low, low + step, ... with `step`."""

    low: float
    high: float
    log: bool = False
    step: float | None = None

    def __post_init__(self) -> None:
        low, high = finite(self.low, "The lower bound"), finite(self.high, "The upper bound")
        if low >= high:
            remedy = "Swap them." if low > high else "Widen them, or leave a fixed setting out of the inputs."
            raise InputError(f"The lower bound {low:g} is not below the upper bound {high:g}. {remedy}")
        if not math.isfinite(high - low):
            raise InputError(f"The range from {low:g} to {high:g} is too wide to work with. Narrow it.")
        if not isinstance(self.log, bool | np.bool_):
            raise InputError(f"log is {self.log!r}. Give True or False; for a grid, use Real(low, high, step=...).")
        if self.log and low <= 0:
            raise InputError(f"A log scale needs a lower bound above 0, not {low:g}. Raise it, or drop log.")
        if self.step is not None and not 0 < finite(self.step, "The step") <= (high - low) * (1 + ROUNDING):
            raise InputError(f"The step {self.step:g} must be above 0 and at most the range, {high - low:g}.")

    @cached_property
    def _ends(self) -> tuple[float, float]:
        return (math.log(self.low), math.log(self.high)) if self.log else (float(self.low), float(self.high))

    @property
    def expects(self) -> str:
        return "a number above 0, as it is on a log scale" if self.log else super().expects

    @property
    def settings(self) -> float:
        if not self.step:
            return math.inf
        slack = ROUNDING + 2 * math.ulp(max(-self.low, self.high)) / self.step
        return math.floor((self.high - self.low) / self.step + min(slack, 0.5)) + 1

    def encode(self, values: NDArray[Any]) -> Array:
        start, end = self._ends
        if self.log:
            values = np.log(np.where(values > 0, values, np.nan))
        return np.asarray((values - start) / (end - start))

    def unrounded(self, column: Array) -> Array:
        start, end = self._ends
        scaled = start + column * (end - start)
        return np.exp(scaled) if self.log else scaled

    def on_grid(self, values: Array) -> Array:
        if not (step := self.step):
            return values
        steps = np.rint((values - self.low) / step).clip(0, self.settings - 1)
        distinct, positions = np.unique(steps, return_inverse=True)
        # In decimals, three steps of 0.1 come to the 0.3 that the user meant, and not to 0.30000000000000004.
        start, stride = (Decimal(str(float(number))) for number in (self.low, step))
        digits = 12 - math.floor(math.log10(step))
        return np.array([round(float(start + int(n) * stride), digits) + 0.0 for n in distinct.tolist()])[positions]

    def decode(self, column: Array) -> NDArray[Any]:
        values = np.where(column <= 0, self.low, self.on_grid(self.unrounded(column))).clip(self.low, self.high)
        return values if self.step else np.where(column >= 1, self.high, values)

    def snap(self, column: Array) -> Array:
        return super().snap(column) if self.step else column.clip(0, 1)

    def _after(self, steps: Array) -> Array:
        return self.snap(self.encode(self.low + steps * (self.step or 0)))

    def every(self) -> Array:
        return self._after(np.arange(self.settings, dtype=float))

    def draw(self, uniform: Array) -> Array:
        return self._after(np.floor(uniform * self.settings)) if self.step and not self.log else self.snap(uniform)

    def slope(self, column: Array) -> Array:
        start, end = self._ends
        return 1 / ((end - start) * (self.unrounded(column) if self.log else np.ones_like(column)))

    def state(self) -> dict[str, Any]:
        ends = {"low": float(self.low), "high": float(self.high)}
        return {"kind": "real", **ends, "log": bool(self.log), "step": self.step and float(self.step)}


class Integer(Real):
    """A whole number from `low` to `high`, both included."""

    def __init__(self, low: int, high: int, log: bool = False) -> None:
        if not all(finite(bound, "A bound").is_integer() for bound in (low, high)):
            raise InputError(f"Integer({low}, {high}) needs whole bounds. For other grids use Real(..., step=...).")
        super().__init__(int(low), int(high), log, 1)

    def __repr__(self) -> str:
        return f"Integer(low={self.low}, high={self.high}{', log=True' * self.log})"

    @property
    def counts(self) -> bool:
        return True

    def decode(self, column: Array) -> NDArray[Any]:
        return super().decode(column).astype(np.int64)

    def state(self) -> dict[str, Any]:
        return {"kind": "integer", "low": self.low, "high": self.high, "log": bool(self.log)}


def crowded(low: float, middle: float, high: float) -> bool:
    """Whether values with these ends and median crowd into one end of a linear scale, and a log scale helps."""
    if not 0 < 20 * low < high:
        return False
    linear, logarithmic = (middle - low) / (high - low), math.log(middle / low) / math.log(high / low)
    return linear < min(0.15, 1 - logarithmic)


def label_key(value: object) -> float | str:
    """The form in which labels are compared: a spreadsheet turns "6061" into 6061.0, and people vary case."""
    number = as_number(str(value))
    return number if number is not None and math.isfinite(number) else fold(str(value))


@dataclass(frozen=True, init=False)
class Choice(Input):
    """One of several labels that have no order: `Choice("steel", "brass")` or `Choice(["steel", "brass"])`."""

    options: tuple[Value, ...]

    def __init__(self, *options: Value | Iterable[Value]) -> None:
        given: Any = options
        if len(options) == 1 and isinstance(options[0], Iterable) and not isinstance(options[0], str):
            # A set's order changes from one process to the next.
            given = sorted(options[0], key=str) if isinstance(options[0], set | frozenset) else options[0]
        labels = tuple(label.item() if isinstance(label, np.generic) else label for label in given)
        if not 1 <= len(labels) <= MAX_CHOICES:
            raise InputError(f"A choice has {len(labels):,} options. Give from 1 to {MAX_CHOICES:,}.")
        for label in labels:
            if not isinstance(label, str | bool):
                finite(label, "An option that is not text")
            elif not str(label).strip():
                raise InputError(f"The option {label!r} is blank, like a missing value. Name it, such as 'none'.")
        if len(set(labels)) < len(labels):
            raise InputError(f"The options {listing(map(repr, labels))} repeat one. List each once.")
        object.__setattr__(self, "options", labels)

    @cached_property
    def _codes(self) -> dict[object, float]:
        keys = [label_key(option) for option in self.options]
        loose = {key: float(code) for code, key in enumerate(keys) if keys.count(key) == 1}
        return dict([*loose.items(), *((option, float(code)) for code, option in enumerate(self.options))])

    @property
    def expects(self) -> str:
        return f"one of {listing(map(repr, self.options))}"

    @property
    def settings(self) -> float:
        return len(self.options)

    def encode(self, values: NDArray[Any]) -> Array:
        return np.array([self._code(cell) for cell in values.tolist()])

    def _code(self, cell: object) -> float:
        if isinstance(cell, str | Number) and cell in self._codes:
            return self._codes[cell]
        return np.nan if is_blank(cell) else self._codes.get(label_key(cell), np.nan)

    def decode(self, column: Array) -> NDArray[Any]:
        return np.asarray(np.array(self.options, dtype=object)[self.snap(column).astype(int)])

    def snap(self, column: Array) -> Array:
        return np.rint(column).clip(0, self.settings - 1)

    def draw(self, uniform: Array) -> Array:
        return self.snap(np.floor(uniform * self.settings))

    def slope(self, column: Array) -> Array:
        return np.zeros_like(column)

    def outside(self, column: Array) -> Mask:
        return np.zeros(len(column), bool)

    def state(self) -> dict[str, Any]:
        return {"kind": "choice", "options": list(self.options)}
