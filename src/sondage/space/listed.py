"""A number that can only be set to listed values, such as stock sizes. Unlike labels, they keep their order."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sondage.arrays import Array, Mask
from sondage.space.inputs import Real
from sondage.space.kind import ROUNDING


@dataclass(frozen=True)
class Listed(Real):
    """The range holds the listed values and any others that earlier runs had."""

    values: tuple[float, ...] = field(kw_only=True)

    @property
    def settings(self) -> float:
        return len(self.values)

    def every(self) -> Array:
        return self.encode(np.array(self.values))

    def decode(self, column: Array) -> NDArray[Any]:
        return np.asarray(np.array(self.values)[abs(column[:, None] - self.every()).argmin(axis=1)])

    def snap(self, column: Array) -> Array:
        return self.encode(self.decode(column))

    def draw(self, uniform: Array) -> Array:
        return np.asarray(self.every()[(uniform * self.settings).astype(int).clip(0, len(self.values) - 1)])

    def outside(self, column: Array) -> Mask:
        return abs(column - self.snap(column)) > ROUNDING

    def state(self) -> dict[str, Any]:
        return {"kind": "levels", "values": list(self.values)}
