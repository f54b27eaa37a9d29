"""The contract between a goal and the one search that serves them all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from sondage.arrays import Array

if TYPE_CHECKING:
    from sondage.space import Space
    from sondage.surrogate.pool import Pool

Criterion = Callable[[Array], Array]


@dataclass(frozen=True)
class Belief:
    """What is known at one step. Points are scaled columns."""

    pools: Mapping[str, "Pool"]  # one per output
    reference: Array  # points that stand for the model's use, where runs are expected to succeed


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What every goal's answer has. A subclass is a dataclass, and `str` puts it in words."""

    stopped: str | None = field(default=None)  # why the study ended, if it has

    def summary(self) -> dict[str, Any]:
        """The figures, as plain JSON values."""
        return {item.name: getattr(self, item.name) for item in fields(self) if item.repr}


class Goal(Protocol):
    kind: ClassVar[str]

    @property
    def outputs(self) -> tuple[str, ...]:
        """The outputs that need a surrogate."""

    @property
    def stops(self) -> bool:
        """Whether the goal was given a rule for stopping before the budget is spent."""

    def check(self, space: "Space") -> None:
        """Refuse inputs that the goal cannot work with, before any run is spent."""

    def criterion(self, belief: Belief) -> Criterion:
        """A function that gives each of (m, d) possible runs its expected gain, which is never negative."""

    def answer(self, belief: Belief, best_run: Array) -> Answer:
        """The answer now. `best_run` holds the best next run, or no row if none is left."""

    def enough(self, answer: Any) -> str | None:
        """The reason to stop, in words, if the goal's rule is met by this answer of its own."""

    def state(self) -> dict[str, Any]:
        """Plain JSON values: `kind`, and the keywords that rebuild the goal."""
