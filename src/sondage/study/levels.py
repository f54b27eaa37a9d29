"""Between a study's runs and the adviser's points. A level is a fidelity, or a fidelity with a number of samples."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import accumulate
from typing import NamedTuple

from sondage.simulators.templates import FIDELITY
from sondage.study.events import Inputs
from sondage.study.fidelities import Prices
from sondage.study.ledger import TRIED, Ledger, Run
from sondage.study.plan import Plan


class Level(NamedTuple):
    fidelity: str | None
    size: int  # of the estimate; 0 where each run stands for itself

    def __str__(self) -> str:
        points = f"{self.size} point{'s' * (self.size > 1)}" if self.size else None
        return " × ".join(filter(None, [self.fidelity, points]))


class Levels:
    def __init__(self, plan: Plan, prices: Prices) -> None:
        self.grid = grid = plan.grid
        # Run times may come out in another order than the fidelities, and the last must stay on top.
        each = dict(zip(prices.each, accumulate(prices.each.values(), max), strict=True))
        costs = {
            Level(name, size): cost * (grid.runs_in(size) if grid else 1)
            for name, cost in each.items()
            for size in (grid.sizes if grid else [0])
        }
        self.costs: dict[Level, Decimal] = {level: costs[level] for level in sorted(costs, key=costs.__getitem__)}
        self.top = list(self.costs)[-1]
        # To the adviser, a study with one level is a plain one.
        self.named = {str(level): level for level in self.costs} if len(costs) > 1 else {}

    def observed(self, ledger: Ledger) -> dict[tuple[int, Level], Run]:
        """What the search knows of: the runs, or the estimates that they make up. Each is pending or tried."""
        if self.grid is None:
            return {(run.id, Level(run.fidelity, 0)): run for run in ledger.having("pending", *TRIED)}
        found = sorted(self.grid.estimates(ledger), key=lambda estimate: estimate[1].id)
        return {(run.id, Level(run.fidelity, size)): run for size, run, _ in found}

    def point(self, inputs: Inputs, level: Level) -> Inputs:
        return inputs | {FIDELITY: str(level)} if self.named else inputs

    def split(self, point: Mapping[str, bool | int | float | str]) -> tuple[Inputs, Level]:
        inputs = dict(point)
        return inputs, self.named[str(inputs.pop(FIDELITY))] if self.named else self.top

    def runs_for(self, wanted: Sequence[tuple[Inputs, Level]], ledger: Ledger) -> list[list[Run]]:
        """For each point, the runs to make, as yet without ids."""
        if (grid := self.grid) is None:
            return [[Run(0, inputs, fidelity=level.fidelity)] for inputs, level in wanted]
        groups = grid.groups(ledger)
        return [grid.lacking(groups[grid.place(inputs, level.fidelity)], inputs, *level) for inputs, level in wanted]
