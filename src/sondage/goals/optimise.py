"""`sd.Minimize`, `sd.Maximize` and `sd.Pareto`: the best designs, under constraints and uncertainty."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from sondage.display import Tabled
from sondage.errors import InputError
from sondage.goals.goal import Answer, Belief, Criterion, Goal, NextRun, Opening
from sondage.goals.quantities import Limit, Quantity, as_limits
from sondage.goals.risk import Risk, as_risk
from sondage.goals.settings import level_of_caution, optional_positive, output_name, output_names
from sondage.goals.wording import figure
from sondage.names import listing, match
from sondage.space import Real, Space, Value

if TYPE_CHECKING:
    import pandas as pd

    from sondage.goals.improvement import Prospects

NONE_FEASIBLE = "No design is known to lie within the bounds and meet the constraints. The next runs look for one."


@dataclass(frozen=True, kw_only=True)
class Designed(Answer):
    _scales: dict[str, float] = field(default_factory=dict, repr=False, compare=False)  # how much each figure varies

    def _shown(self, name: str, value: object, digits: int = 6) -> str:
        return figure(value, self._scales.get(name, 0), digits)


@dataclass(frozen=True)
class Optimum(Designed):
    """The model's best design. `inputs`, `value` and `std` are None while no feasible design is known."""

    objective: str
    inputs: dict[str, Value] | None
    value: float | None  # predicted, free of noise
    std: float | None
    constraints: dict[str, float]  # the predicted value of each
    gain: float | None  # the improvement expected at the most promising design

    def sentences(self) -> list[str]:
        if self.inputs is None:
            return [NONE_FEASIBLE]
        shown = (f"{name} = {self._shown(name, value)}" for name, value in self.inputs.items())
        return [
            f"The best design has {listing(shown, 200)}.",
            f"There, {self.objective} is expected to be {self._shown(self.objective, self.value)} ± {self.std:.2g}.",
            *(f"It keeps {limit}, at {self._shown(limit, value)}." for limit, value in self.constraints.items()),
            *(
                []
                if self.gain is None
                else [f"The most promising design should beat the runs so far by {self.gain:.2g}."]
            ),
        ]


@dataclass(frozen=True)
class Front(Tabled, Designed):
    designs: list[dict[str, Value]]  # the rows of `front`
    gain: float | None  # the growth in hypervolume expected at the most promising design, as a share

    @property
    def front(self) -> pd.DataFrame:
        """The feasible designs that have been run and that no other beats, with their predicted objectives."""
        import pandas as pd

        return pd.DataFrame(self.designs)

    def sentences(self) -> list[str]:
        if not self.designs:
            return [NONE_FEASIBLE]
        formats: Any = {name: partial(self._shown, name, digits=5) for name in self.designs[0]}
        table = self.front.to_string(index=False, formatters=formats, max_rows=20)
        growth = f"The most promising design to try should grow the front's hypervolume by {self.gain:.2%}."
        return [f"Designs that no other beats: {len(self.designs)}.", table, growth]


class Optimising(Goal):
    opening: ClassVar[Opening] = Opening(1, 1)

    def __init__(self, objectives: list[Quantity], constraints: object, min_gain: float | None) -> None:
        self.objectives, self.constraints = objectives, as_limits(constraints)
        self.min_gain = optional_positive(min_gain, "min_gain")

    @property
    def outputs(self) -> tuple[str, ...]:
        quantities = [*self.objectives, *(limit.quantity for limit in self.constraints)]
        return tuple(dict.fromkeys(quantity.output for quantity in quantities))

    @property
    def stops(self) -> bool:
        return self.min_gain is not None

    def check(self, space: Space) -> None:
        for quantity in [*self.objectives, *(limit.quantity for limit in self.constraints)]:
            quantity.check(space)

    def _prospects(self, belief: Belief, fine: bool = False) -> Prospects:
        from sondage.goals.improvement import Prospects

        return Prospects(belief, self.objectives, self.constraints, fine)

    def criterion(self, belief: Belief) -> Criterion:
        return self._prospects(belief).criterion()

    def _scales(self, belief: Belief) -> dict[str, float]:
        """By the names and titles that an answer uses."""
        space, spreads = belief.region.space, {output: pool.spread for output, pool in belief.pools.items()}
        titles = {q.title(space): spreads[q.output] for q in self.objectives}
        titles |= {limit.title(space): spreads[limit.quantity.output] for limit in self.constraints}
        return (
            spreads | titles | {n: kind.high - kind.low for n, kind in space.inputs.items() if isinstance(kind, Real)}
        )

    def _little_to_gain(self, belief: Belief) -> bool:
        gain = self._prospects(belief).gain()
        return gain is not None and gain < (self.min_gain or 0)

    def enough(self, belief: Belief, answer: Callable[[], Answer]) -> str | None:
        """The gain must have been small one run ago too, since a single model can be too sure of itself."""
        settled = self._little_to_gain(belief) and self._little_to_gain(belief.earlier())
        return "the improvement that a run is expected to bring is below min_gain" if settled else None

    def _shared_state(self) -> dict[str, Any]:
        risk, constraints = self.objectives[0].risk, [limit.state() for limit in self.constraints]
        return {"constraints": constraints, "risk": risk and risk.state(), "min_gain": self.min_gain}


class Single(Optimising):
    worse: ClassVar[float]

    def __init__(
        self,
        output: str,
        *,
        constraints: Sequence[Limit] = (),
        risk: Risk | None = None,
        rule: str = "improvement",
        alpha: float | None = None,
        min_gain: float | None = None,
    ) -> None:
        super().__init__([Quantity(output_name(output), self.worse, as_risk(risk))], constraints, min_gain)
        self.rule = match(str(rule), ["improvement", "superquantile"], "rule")
        self.alpha = None if alpha is None else level_of_caution(alpha)
        if alpha is not None and self.rule != "superquantile":
            raise InputError(
                "alpha sets the bound of rule='superquantile'. Give that rule too or, to guard against the "
                f"uncertain inputs, give risk=sd.Superquantile({alpha:g})."
            )

    def criterion(self, belief: Belief) -> Criterion:
        alpha = 0.9 if self.alpha is None else self.alpha
        return self._prospects(belief).criterion(alpha if self.rule == "superquantile" else None)

    def answer(self, belief: Belief, next_run: Callable[[], NextRun]) -> Optimum:
        from sondage.goals.designs import decoded_designs

        prospects, space = self._prospects(belief, fine=True), belief.region.space
        best, title = prospects.recommended(), self.objectives[0].title(space)
        if not len(best):
            return Optimum(title, None, None, None, {}, None)
        law, limits = prospects.objectives[0].predict(best), prospects.constrained(best)
        inputs, gain = decoded_designs(best, belief)[0], self._prospects(belief).gain()
        return Optimum(title, inputs, float(law.mean[0]), float(law.std[0]), limits, gain, _scales=self._scales(belief))

    def state(self) -> dict[str, Any]:
        own = {"kind": self.kind, "output": self.objectives[0].output, "rule": self.rule, "alpha": self.alpha}
        return own | self._shared_state()


class Minimize(Single):
    """Find the design with the lowest output or, if inputs are uncertain, the lowest `risk` (the mean by default).

    constraints: such as `[sd.Below("mass", 3.0)]`.
    rule: "improvement" runs where the expected improvement is largest. "superquantile" (Perdikaris, 2017) runs
        where the mean of the best share 1 − `alpha` of possible values is best; `alpha` is 0.9 by default.
    min_gain: stop once the expected improvement is below this, in the output's units.
    """

    kind: ClassVar[str] = "minimize"
    worse = 1.0


class Maximize(Single):
    """Like `Minimize`, for the highest output. A `risk` then guards the lower tail."""

    kind: ClassVar[str] = "maximize"
    worse = -1.0


class Pareto(Optimising):
    """Find the best trade-offs between two or three outputs, by expected growth in hypervolume.

    `constraints` and `risk` are as for `Minimize`. `min_gain` is a share of the front's hypervolume.
    """

    kind: ClassVar[str] = "pareto"

    def __init__(
        self,
        minimize: str | Sequence[str] = (),
        maximize: str | Sequence[str] = (),
        *,
        constraints: Sequence[Limit] = (),
        risk: Risk | None = None,
        min_gain: float | None = None,
    ) -> None:
        low, high = output_names(minimize), output_names(maximize)
        if not 2 <= len(names := output_names(low + high)) <= 3:
            raise InputError(
                f"Pareto trades off two or three outputs, not {len(names)}. "
                "For one use Minimize or Maximize; turn any past the third into constraints."
            )
        objectives = [Quantity(name, 1.0 if name in low else -1.0, as_risk(risk)) for name in names]
        super().__init__(objectives, constraints, min_gain)

    def answer(self, belief: Belief, next_run: Callable[[], NextRun]) -> Front:
        from sondage.goals.designs import decoded_designs

        X, losses = self._prospects(belief, fine=True).front
        if not len(X):
            return Front([], None)
        rows = [
            design | {q.output: q.worse * loss for q, loss in zip(self.objectives, row, strict=True)}
            for design, row in zip(decoded_designs(X, belief), losses.tolist(), strict=True)
        ]
        return Front(rows, self._prospects(belief).gain() or 0.0, _scales=self._scales(belief))

    def state(self) -> dict[str, Any]:
        low, high = ([q.output for q in self.objectives if q.worse == side] for side in (1, -1))
        return {"kind": self.kind, "minimize": low, "maximize": high} | self._shared_state()
