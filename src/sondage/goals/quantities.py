"""What a goal judges a design by: an output, which way is worse, and its risk over the uncertain inputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sondage.arrays import Array, Mask
from sondage.errors import InputError
from sondage.goals.risk import Mean, Risk, as_risk
from sondage.goals.settings import built, output_name
from sondage.space import Space
from sondage.space.inputs import finite

if TYPE_CHECKING:
    from sondage.surrogate.mixture import Mixture


@dataclass(frozen=True)
class Quantity:
    output: str
    worse: float  # 1 if high values are unfavourable, −1 if low ones are
    risk: Risk | None = None

    def check(self, space: Space) -> None:
        if self.risk and not space.uncertain.any():
            raise InputError(
                f"The risk of {self.output} is its {self.risk} over the uncertain inputs, but there are none. "
                "Give an input a law, such as sd.Normal(100, 15), or leave risk out."
            )
        if space.uncertain.all():
            raise InputError(
                "Every input is uncertain, so there is no design to choose. Give a range for the inputs that you set, "
                "or use FailureProbability."
            )

    def title(self, space: Space) -> str:
        return f"the {self.risk or Mean()} of {self.output}" if space.uncertain.any() else self.output


@dataclass(frozen=True, repr=False)
class Limit:
    """The condition that a quantity stays on its favourable side of a level."""

    quantity: Quantity
    level: float

    @staticmethod
    def of(output: str, below: float | None = None, above: float | None = None, risk: Any = None) -> "Limit":
        if (below is None) == (above is None):
            raise InputError(f"Give {output!r} one threshold: either below or above.")
        level = finite(above if below is None else below, "The threshold")
        return Limit(Quantity(output_name(output), -1.0 if below is None else 1.0, as_risk(risk)), level)

    def holds(self, values: Array) -> Mask:
        return np.asarray(self.quantity.worse * (values - self.level) <= 0)

    def margin(self, law: "Mixture") -> Array:
        """The normal score of the probability that it holds."""
        return law.margin(self.level, -self.quantity.worse)

    @property
    def comparison(self) -> str:
        return f"{'≤' if self.quantity.worse > 0 else '≥'} {self.level:.12g}"

    def title(self, space: Space) -> str:
        return f"{self.quantity.title(space)} {self.comparison}"

    def state(self) -> dict[str, Any]:
        output, risk = self.quantity.output, self.quantity.risk
        side = "below" if self.quantity.worse > 0 else "above"
        return {"output": output, side: self.level, **({"risk": risk.state()} if risk else {})}

    def __repr__(self) -> str:
        output, risk = self.quantity.output, f", risk={self.quantity.risk!r}" * bool(self.quantity.risk)
        return f"{'Below' if self.quantity.worse > 0 else 'Above'}({output!r}, {self.level:.12g}{risk})"


def Below(output: str, limit: float, *, risk: Risk | None = None) -> Limit:
    """The constraint that an output, or its risk over the uncertain inputs, is at most `limit`."""
    return Limit.of(output, below=finite(limit, "The limit"), risk=risk)


def Above(output: str, limit: float, *, risk: Risk | None = None) -> Limit:
    """The constraint that an output, or its risk over the uncertain inputs, is at least `limit`."""
    return Limit.of(output, above=finite(limit, "The limit"), risk=risk)


def as_limits(given: object) -> list[Limit]:
    items: Any = given if isinstance(given, list | tuple) else [] if given is None else [given]
    if not all(isinstance(item, Limit | Mapping) for item in items):
        raise InputError(f"constraints is {given!r}. Give a list such as [sd.Below('mass', 3.0)].")
    return [item if isinstance(item, Limit) else built(Limit.of, item, "a constraint") for item in items]
