"""`sd.LevelSet`: mapping the designs that keep a response on the safe side of a threshold."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from sondage.arrays import Mask
from sondage.goals.goal import Answer, Belief, Criterion, Goal, NextRun, Opening
from sondage.goals.quantities import Limit
from sondage.goals.risk import Risk
from sondage.goals.settings import level_of_caution, optional_positive
from sondage.goals.wording import tie_warning
from sondage.names import match
from sondage.space import Space


@dataclass(frozen=True)
class SafeSet(Answer):
    """Volumes are shares of the designs that the bounds, rules and candidates allow."""

    condition: str
    alpha: float
    volume: float  # of the cautious set
    volume_interval: tuple[float, float]  # holds the true set's with 95% probability
    misclassified: float  # the volume that the model's best guess is expected to put on the wrong side
    ties: int  # runs whose result is exactly the threshold
    _contains: Callable[[Any], Mask] = field(repr=False, compare=False)

    def contains(self, X: Any) -> Mask:
        """Which designs are in the cautious set. Uncertain inputs may be left out."""
        return self._contains(X)

    def sentences(self) -> list[str]:
        (low, high), odds = self.volume_interval, max(self.alpha, 0.5)
        found = f"{self.volume:.1%} of the designs can" if self.volume else "No design can yet"
        each = f", each with a probability of at least {odds:.0%}" if self.volume and self.alpha >= 0.5 else ""
        return [
            f"{found} be taken to keep {self.condition}{each}.",
            f"The true share is {low:.1%} to {high:.1%} (95% interval); about {self.misclassified:.1%} is in doubt.",
            *tie_warning(self.ties),
        ]


class LevelSet(Goal):
    """Find the designs whose output, or its `risk` over the uncertain inputs, is `below` or `above` a threshold.

    alpha: caution against the surrogate's error. A design is in the set if the mean of the worst share 1 − alpha
        of the values that the model thinks possible is on the safe side. 0 trusts the predicted mean.
    rule: "misclassification" runs where the wrongly classified volume is expected to fall most, and stops once
        that volume is below `tolerance`. "variance" (Perdikaris, 2017) runs at the largest variance inside the
        set, and stops once a run changes the set's volume by less than `tolerance`.
    """

    kind: ClassVar[str] = "level_set"
    opening: ClassVar[Opening] = Opening()

    def __init__(
        self,
        output: str,
        *,
        below: float | None = None,
        above: float | None = None,
        alpha: float = 0.9,
        risk: Risk | None = None,
        rule: str = "misclassification",
        tolerance: float | None = None,
    ) -> None:
        self.limit, self.alpha = Limit.of(output, below, above, risk), level_of_caution(alpha)
        self.rule = match(str(rule), ["misclassification", "variance"], "rule")
        self.tolerance = optional_positive(tolerance, "tolerance")

    @property
    def outputs(self) -> tuple[str, ...]:
        return (self.limit.quantity.output,)

    @property
    def stops(self) -> bool:
        return self.tolerance is not None

    def check(self, space: Space) -> None:
        self.limit.quantity.check(space)

    def criterion(self, belief: Belief) -> Criterion:
        from sondage.goals.mapping import Map

        known = Map(belief, self.limit, self.alpha)
        return known.largest_variance() if self.rule == "variance" else known.least_misclassification()

    def answer(self, belief: Belief, next_run: Callable[[], NextRun]) -> SafeSet:
        from sondage.goals.mapping import Map

        known, condition = Map(belief, self.limit, self.alpha, fine=True), self.limit.title(belief.region.space)
        volumes = known.volume, known.interval(), known.misclassified
        return SafeSet(condition, self.alpha, *volumes, known.ties, known.contains)

    def enough(self, belief: Belief, answer: Callable[[], SafeSet]) -> str | None:
        from sondage.goals.mapping import Map

        tolerance, by_volume = self.tolerance or 0.0, self.rule == "variance"
        now = Map(belief, self.limit, self.alpha, fine=by_volume)
        # An empty set that stays empty proves nothing.
        if not now.volume or (not by_volume and now.misclassified >= tolerance):
            return None
        before = Map(belief.earlier(), self.limit, self.alpha, fine=by_volume)
        if by_volume:
            settled = abs(now.volume - before.volume) < tolerance
            return "the last run changed the set's volume by less than the tolerance" if settled else None
        return "the volume in doubt is below the tolerance" if before.misclassified < tolerance else None

    def state(self) -> dict[str, Any]:
        options = {"alpha": self.alpha, "rule": self.rule, "tolerance": self.tolerance}
        return {"kind": self.kind, **self.limit.state(), **options}
