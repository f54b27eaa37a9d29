"""The contract between a goal and the one search that serves them all."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar, cast

import numpy as np

from sondage.arrays import Array, Mask
from sondage.display import InWords

if TYPE_CHECKING:
    from sondage.goals.crashes import Crashes
    from sondage.space import Region, Space, Value
    from sondage.surrogate.pool import Pool

Kept = TypeVar("Kept")


@dataclass(frozen=True)
class Criterion:
    """What a goal wants from the next run, and how best to search for it."""

    score: Callable[[Array], Array]  # for each of (m, d) possible runs, the log of its expected gain
    starts: Array | None = None  # promising points, to try besides random ones
    candidates: int = 192  # random ones
    trials: int = 48  # in each round of moves around the best so far
    smooth: bool = False  # cheap and smooth enough to climb by its gradient
    climbs: int = 2  # at most, from the best points that lie apart
    free: Mask | None = None  # the only inputs that the score depends on
    minds_crashes: bool = False  # the score already allows for where runs crash
    top_only: bool = False  # the score is no gain, and only a run at the top fidelity will do


@dataclass(frozen=True)
class Opening:
    """The runs made before there is a model."""

    per_input: int = 2
    extra: int = 2
    reach: float | None = None  # spread uncertain inputs evenly over ± this many sds, instead of by their laws

    def size(self, space: Space) -> int:
        return max(self.per_input * len(space) + self.extra, 4)


@dataclass(frozen=True)
class NextRun:
    X: Array  # one row, or none if no run is left
    depth: int = 0
    cost: float = 1.0


@dataclass(frozen=True)
class Belief:
    """What is known at one step. Points are scaled columns."""

    pools: Mapping[str, Pool]  # one per output
    region: Region
    crashes: Crashes | None  # where runs fail, if any has
    made: Array  # the finished runs, then the pending ones
    pending: Array  # runs for which the pools believe their own mean
    as_told: Mapping[bytes, Mapping[str, Value]]  # the finished runs' inputs, by their columns
    seed: int
    earlier: Callable[[], Belief]  # as it was before the last result
    depth: int = 0  # how many fidelities below the top the next run would be; `made` and `pending` are all at the top
    cheap: int = 0  # the runs below the top, finished or pending
    finished: Belief | None = None  # as it is without the pending runs
    _kept: dict[object, Any] = field(default_factory=dict)

    def once(self, key: object, make: Callable[[Belief], Kept]) -> Kept:
        """What pending runs and the fidelity hardly change, made from the finished runs once for a whole batch."""
        if key not in self._kept:
            self._kept[key] = make(self.finished or self)
        return cast(Kept, self._kept[key])

    def random(self, stream: int) -> np.random.Generator:
        """The same numbers for the same step."""
        return np.random.default_rng([self.seed, 3, stream, len(self.made) + self.cheap])

    def decode(self, X: Array) -> list[dict[str, Value]]:
        """Finished runs come back exactly as they were told, even if that is off their grid."""
        return [dict(self.as_told.get(x.tobytes(), point)) for x, point in zip(X, self.region.decode(X), strict=True)]

    @property
    def tried(self) -> Array:
        """The runs that lie within today's bounds and rules."""
        return np.asarray(self.made[self.region.holds(self.made)])

    def runnable(self, X: Array) -> Mask:
        """Where a run is more likely to succeed than to crash."""
        return self.crashes.success(X) >= 0.5 if self.crashes else np.ones(len(X), bool)

    def reference(self, count: int) -> Array:
        """Points that stand for the model's use. Nothing is gained by knowing it where runs cannot be made."""
        X = self.region.reference(count, self.random(0))
        if self.crashes is None:
            return X
        success = self.crashes.success(X)
        return np.asarray(X[success >= 0.5 * success.max()])


def too_few_to_conclude(runs: int, at_top: int, space: Space) -> bool:
    """Whether a model may be sure of itself only because it has seen so little."""
    return runs < 4 * len(space) + 4 or at_top < len(space) + 3


def _plain(value: Any) -> Any:
    """With lists for the fields among an answer's inputs."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return value.tolist() if isinstance(value, np.ndarray) else value


@dataclass(frozen=True, kw_only=True)
class Answer(InWords):
    """What every goal's answer has. A subclass is a dataclass, and `str` puts it in words."""

    stopped: str | None = field(default=None)  # why the study ended, if it has

    def summary(self) -> dict[str, Any]:
        """The figures, as plain JSON values."""
        return {item.name: _plain(getattr(self, item.name)) for item in fields(self) if item.repr}

    def sentences(self) -> list[str]:
        return []

    def __str__(self) -> str:
        return "\n".join([*self.sentences(), *[f"Stopped: {self.stopped}."] * bool(self.stopped)])


class Goal(Protocol):
    kind: ClassVar[str]
    opening: ClassVar[Opening]

    @property
    def outputs(self) -> tuple[str, ...]:
        """The outputs that need a surrogate."""

    def is_slow_to_answer(self, space: Space) -> bool:
        """Whether the answer takes far longer than a step, as integrals over uncertain inputs do."""
        return bool(space.uncertain.any())

    @property
    def stops(self) -> bool:
        """Whether the goal was given a rule for stopping before the budget is spent."""

    def check(self, space: Space) -> None:
        """Refuse inputs that the goal cannot work with, before any run is spent."""

    def criterion(self, belief: Belief) -> Criterion: ...

    def answer(self, belief: Belief, next_run: Callable[[], NextRun]) -> Answer:
        """The answer now. `next_run` searches for the one with the most gain for its cost."""

    def enough(self, belief: Belief, answer: Callable[[], Any]) -> str | None:
        """The reason to stop, in words, if the goal's rule is met. `answer` gives its own, which may be dear."""

    def state(self) -> dict[str, Any]:
        """Plain JSON values: `kind`, and the keywords that rebuild the goal."""

    def __repr__(self) -> str:
        given = [f"{key}={value!r}" for key, value in self.state().items() if key != "kind" and value not in (None, [])]
        return f"{type(self).__name__}({', '.join(given)})"
