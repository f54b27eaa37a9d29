"""Ways to sum up a response over the uncertain inputs. Each guards the unfavourable tail."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.goals.settings import level_of_caution, of_kind
from sondage.limits import MAX_ALPHA
from sondage.space.inputs import finite


class Risk(ABC):
    kind: ClassVar[str]

    @property
    def tail(self) -> float:
        """The share of outcomes that decide the risk. The smaller, the more of them must be sampled."""
        return 0.4

    @abstractmethod
    def slopes(self, outcomes: Array, count: int) -> Array:
        """The risk's derivative by each outcome in a row, high ones being bad. The risk is Σ slope × outcome.

        A row holds `count` outcomes or, if its `tail` alone decides the risk, the worst of so many.
        """

    def __call__(self, outcomes: Array, count: int = 0) -> Array:
        return np.asarray(np.vecdot(self.slopes(outcomes, count or outcomes.shape[-1]), outcomes))

    def state(self) -> dict[str, Any]:
        return {"kind": self.kind, **vars(self)}


@dataclass(frozen=True)
class Mean(Risk):
    kind = "mean"

    def slopes(self, outcomes: Array, count: int) -> Array:
        return np.full_like(outcomes, 1 / count)

    def __str__(self) -> str:
        return "mean"


@dataclass(frozen=True)
class MeanStd(Risk):
    """The mean, moved `k` standard deviations towards the unfavourable side."""

    k: float
    kind = "mean_std"

    def __post_init__(self) -> None:
        if finite(self.k, "k") < 0:
            raise InputError(f"k is {self.k:g}. Give 0 or more: the goal decides which side is unfavourable.")

    @property
    def tail(self) -> float:
        return 0.1

    def slopes(self, outcomes: Array, count: int) -> Array:
        deviations = outcomes - outcomes.mean(axis=-1, keepdims=True)
        deviations -= deviations.mean(axis=-1, keepdims=True)
        scores = deviations / np.maximum(deviations.std(axis=-1, keepdims=True), 1e-300)
        return np.asarray((1 + self.k * scores) / count)

    def __str__(self) -> str:
        return f"mean with a margin of {self.k:g} sd"


@dataclass(frozen=True)
class OfRanks(Risk):
    """An average of the outcomes between two probabilities."""

    alpha: float

    def __post_init__(self) -> None:
        if level_of_caution(self.alpha) > MAX_ALPHA:
            raise InputError(
                f"alpha is {self.alpha:g}, past the limit of {MAX_ALPHA} for a risk. "
                "For rarer events use FailureProbability."
            )

    @property
    def tail(self) -> float:
        return min(1 - self.alpha, 0.2)

    @abstractmethod
    def window(self, count: int) -> tuple[float, float]: ...

    def slopes(self, outcomes: Array, count: int) -> Array:
        edges, slopes = np.arange(count - outcomes.shape[-1], count + 1) / count, np.empty_like(outcomes)
        by_rank = np.diff(edges.clip(*self.window(count)))
        np.put_along_axis(slopes, outcomes.argsort(axis=-1), by_rank / by_rank.sum(), axis=-1)
        return slopes

    def __str__(self) -> str:
        return f"{self.alpha:g}-{self.kind}"


class Quantile(OfRanks):
    """The value that a share `alpha` of the outcomes is no worse than."""

    kind = "quantile"

    def window(self, count: int) -> tuple[float, float]:
        # A few neighbouring ranks are steadier than one.
        half = max(min(2 / count, self.alpha, 1 - self.alpha), 1e-9)
        return self.alpha - half, self.alpha + half


class Superquantile(OfRanks):
    """The mean of the worst share 1 − `alpha` of the outcomes."""

    kind = "superquantile"

    def window(self, count: int) -> tuple[float, float]:
        return self.alpha, 1.0


RISKS: dict[str, Callable[..., Risk]] = {risk.kind: risk for risk in (Mean, MeanStd, Quantile, Superquantile)}


def as_risk(given: object) -> Risk | None:
    if given is None or isinstance(given, Risk):
        return given
    if isinstance(given, str | Mapping):
        return of_kind(RISKS, {"kind": given} if isinstance(given, str) else given, "risk")
    raise InputError(f"risk is {given!r}. Give one such as sd.Mean() or sd.Superquantile(0.9).")
