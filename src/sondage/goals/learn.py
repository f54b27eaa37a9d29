"""Learning a response everywhere: the run that most lowers the mean squared error comes next."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from sondage.errors import InputError
from sondage.goals.goal import Answer, Belief, Criterion, Goal, NextRun, Opening
from sondage.goals.settings import optional_positive, output_names, positive
from sondage.names import listing, match
from sondage.space import Space

PerOutput = float | Mapping[str, float]
REFERENCE_POINTS = 512


@dataclass(frozen=True)
class Learnt(Answer):
    """`rmse` and `gain` are numbers for a goal of one output, and dicts by output for several."""

    rmse_by_output: dict[str, float]  # expected over the space
    gain_by_output: dict[str, float]  # expected fall in mean squared error from the best next run
    cost: float = field(default=1.0, repr=False)  # of that run

    @property
    def rmse(self) -> Any:
        return _plain(self.rmse_by_output)

    @property
    def gain(self) -> Any:
        return _plain(self.gain_by_output)

    def sentences(self) -> list[str]:
        lines = []
        for output, rmse in self.rmse_by_output.items():
            fall = 1 - math.sqrt(max(1 - self.gain_by_output[output] / rmse**2, 0)) if rmse else 0
            lines.append(
                f"{output} is known to about ±{rmse:.3g} (root mean square error over the space). "
                f"The best next run should lower that by {fall:.1%}."
            )
        return lines


def _plain(values: dict[str, float]) -> float | dict[str, float]:
    return values if len(values) > 1 else next(iter(values.values()))


class Learn(Goal):
    """Learn one output, or a list of them, over the whole space.

    The study stops early once the expected error is at most `rmse`, or once the best run's gain, at
    `error_cost` for one unit of mean squared error, is worth less than `run_cost`. With several
    outputs, `rmse` and `error_cost` may be dicts. With several fidelities, `run_cost` is the price of one unit of cost.
    """

    kind: ClassVar[str] = "learn"
    opening: ClassVar[Opening] = Opening()

    def __init__(
        self,
        output: str | Sequence[str],
        *more: str,
        rmse: PerOutput | None = None,
        run_cost: float | None = None,
        error_cost: PerOutput | None = None,
    ) -> None:
        self._outputs = output_names([*output_names(output), *more])
        if not self._outputs:
            raise InputError("There is no output to learn. Name one, as in Learn('stress').")
        if (run_cost is None) != (error_cost is None):
            raise InputError("run_cost and error_cost are weighed against each other. Give both, or neither.")
        self.rmse, self.error_cost = self._by_output(rmse, "rmse"), self._by_output(error_cost, "error_cost")
        self.run_cost = optional_positive(run_cost, "run_cost")

    def _by_output(self, given: PerOutput | None, what: str) -> dict[str, float] | None:
        if given is None:
            return None
        values = given if isinstance(given, Mapping) else dict.fromkeys(self.outputs, given)
        checked = {match(name, self.outputs, "output"): positive(value, what) for name, value in values.items()}
        if missing := [name for name in self.outputs if name not in checked]:
            raise InputError(f"{what} has no value for {listing(missing)}. Give one for every output.")
        return checked

    @property
    def outputs(self) -> tuple[str, ...]:
        return self._outputs

    @property
    def stops(self) -> bool:
        return bool(self.rmse or self.run_cost)

    def check(self, space: Space) -> None:
        """Any inputs will do."""

    def _worth(self, output: str, belief: Belief) -> float:
        """The price of one unit of this output's squared error, which makes outputs comparable."""
        if self.error_cost:
            return self.error_cost[output]
        return (self.rmse[output] if self.rmse else belief.pools[output].spread) ** -2

    def criterion(self, belief: Belief) -> Criterion:
        reference = belief.reference(REFERENCE_POINTS)
        parts = [(self._worth(o, belief), belief.pools[o].information(reference, belief.depth)) for o in self.outputs]
        return Criterion(lambda X: np.log(np.sum([worth * gain(X) for worth, gain in parts], axis=0) + 1e-300))

    def answer(self, belief: Belief, next_run: Callable[[], NextRun]) -> Learnt:
        pools, reference = {output: belief.pools[output] for output in self.outputs}, belief.reference(REFERENCE_POINTS)
        run = next_run()
        return Learnt(
            {o: math.sqrt(pool.predict(reference).variance.mean()) for o, pool in pools.items()},
            {o: float(pool.information(reference, run.depth)(run.X).sum()) for o, pool in pools.items()},
            run.cost,
        )

    def enough(self, belief: Belief, answer: Callable[[], Learnt]) -> str | None:
        if self.rmse and all(answer().rmse_by_output[output] <= target for output, target in self.rmse.items()):
            return "the expected error has reached its target"
        if self.error_cost and self.run_cost:
            worth = sum(price * answer().gain_by_output[output] for output, price in self.error_cost.items())
            if worth < (price := self.run_cost * answer().cost):
                return f"the best next run is worth {worth:.3g}, less than its cost of {price:g}"
        return None

    def state(self) -> dict[str, Any]:
        rules = {"rmse": self.rmse, "run_cost": self.run_cost, "error_cost": self.error_cost}
        return {"kind": self.kind, "output": list(self.outputs), **rules}
