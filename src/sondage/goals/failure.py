"""`sd.FailureProbability`: how likely the uncertain inputs are to take an output past a threshold."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, ClassVar

from sondage.errors import InputError
from sondage.goals.goal import Answer, Belief, Criterion, Goal, NextRun, Opening
from sondage.goals.population import as_correlation, copula_root
from sondage.goals.quantities import Limit
from sondage.goals.settings import optional_positive
from sondage.goals.wording import tie_warning
from sondage.names import match
from sondage.space import Space

if TYPE_CHECKING:
    from sondage.goals.reliability import Reliability


@dataclass(frozen=True)
class Failure(Answer):
    """Errors are standard deviations, and `interval` holds the probability with 95% confidence, both included."""

    condition: str
    probability: float
    interval: tuple[float, float]
    is_bound: bool  # no run has failed and the model finds no failure, so `probability` is an upper bound
    explored: bool  # runs reach far enough in every direction that another way of failing is unlikely
    surrogate_error: float  # more runs lower it
    sampling_error: float
    crash_bounds: tuple[float, float] | None  # if crashed runs are safe, and if they are failures; until told which
    ties: int  # runs whose result is exactly the threshold

    @property
    def reliability_index(self) -> float:
        """β = −Φ⁻¹(probability)."""
        return -NormalDist().inv_cdf(min(max(self.probability, 1e-300), 1 - 1e-16))

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"reliability_index": self.reliability_index}

    def sentences(self) -> list[str]:
        (low, high), index = self.interval, f"reliability index {self.reliability_index:.2f}"
        if self.is_bound:
            return [f"No failure was found. The probability of {self.condition} is below {high:.2g} ({index} or more)."]
        lines = [
            f"The probability of {self.condition} is {self.probability:.3g} ({index}).",
            f"Its 95% interval is {low:.3g} to {high:.3g}: an error of {self.surrogate_error:.2g} from the surrogate, "
            f"and {self.sampling_error:.2g} from sampling it.",
        ]
        if not self.explored:
            lines.append("In some directions no run lies far out yet, so another way of failing may be unseen.")
        if self.crash_bounds:
            lines.append(
                "Some runs crashed. The probability is {:.3g} if such runs are safe, and {:.3g} if they are failures. "
                "Say which with crashes = 'safe', 'failure' or 'unrelated'.".format(*self.crash_bounds)
            )
        return lines + tie_warning(self.ties)


class FailureProbability(Goal):
    """Estimate the probability that an output is `below` or `above` a threshold. Inputs without a law are uniform.

    correlation: rank correlations between uncertain inputs, as `{("load", "wind"): 0.4}` (a Gaussian copula).
    crashes: what a run that crashes means: "failure", "safe", or "unrelated" to the output. Until that is said,
        the answer gives both bounds.
    tolerance: stop once the 95% interval lies within this share of the estimate.
    """

    kind: ClassVar[str] = "failure_probability"
    opening: ClassVar[Opening] = Opening(1, 6, reach=3.5)

    def __init__(
        self,
        output: str,
        *,
        below: float | None = None,
        above: float | None = None,
        correlation: Any = None,
        crashes: str | None = None,
        tolerance: float | None = None,
    ) -> None:
        self.event, self.correlation = Limit.of(output, below, above), as_correlation(correlation)
        meanings = ["failure", "safe", "unrelated"]
        self.crashes = None if crashes is None else match(str(crashes), meanings, "meaning of crashes")
        self.tolerance = optional_positive(tolerance, "tolerance")

    @property
    def outputs(self) -> tuple[str, ...]:
        return (self.event.quantity.output,)

    @property
    def stops(self) -> bool:
        return self.tolerance is not None

    def check(self, space: Space) -> None:
        if not space.uncertain.any():
            raise InputError(
                "A failure probability needs uncertain inputs. Give them laws, such as sd.Normal(100, 15); "
                "for the share of plain ranges use LevelSet."
            )
        copula_root(space, self.correlation)

    def _reliability(self, belief: Belief, crashes: str | None) -> "Reliability":
        from sondage.goals.reliability import Reliability

        return Reliability(belief, self.event, copula_root(belief.region.space, self.correlation), crashes or "failure")

    def criterion(self, belief: Belief) -> Criterion:
        return self._reliability(belief, self.crashes).criterion()

    def answer(self, belief: Belief, next_run: Callable[[], NextRun]) -> Failure:
        reliability = self._reliability(belief, self.crashes)
        found = least = reliability.estimate()
        bounds = None
        if belief.crashes and not self.crashes:
            least = self._reliability(belief, "safe").estimate()
            bounds = (min(least.probability, found.probability), found.probability)
        interval, errors = (min(least.low, found.low), found.high), (found.surrogate_sd, found.sampling_sd)
        if len(belief.made) + belief.cheap < self.opening.size(belief.region.space):
            # So few runs cannot even tell how far the model is to be trusted.
            interval = (0.0, 1.0)
        condition = f"{self.outputs[0]} {self.event.comparison}"
        probability, explored = found.probability or interval[1], reliability.exploration.complete
        return Failure(
            condition, probability, interval, not found.probability, explored, *errors, bounds, reliability.ties
        )

    def enough(self, belief: Belief, answer: Callable[[], Failure]) -> str | None:
        """A model that has not seen a branch is sure of a wrong answer, so its interval alone is not trusted."""
        tolerance, now = self.tolerance or 0.0, self._reliability(belief, self.crashes)
        if now.at_stake > tolerance or not now.exploration.complete:
            return None
        if self._reliability(belief.earlier(), self.crashes).at_stake > tolerance:
            return None
        found = answer()
        widest = max(abs(end - found.probability) for end in found.interval)
        settled = not found.is_bound and widest <= tolerance * found.probability
        return "the probability is known to within the tolerance" if settled else None

    def state(self) -> dict[str, Any]:
        options = {"correlation": self.correlation, "crashes": self.crashes, "tolerance": self.tolerance}
        return {"kind": self.kind, **self.event.state(), **options}
