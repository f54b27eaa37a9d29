"""What every way of working on a study shares: its journal, its plan, and the choice of runs."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from decimal import Decimal
from numbers import Integral
from typing import TYPE_CHECKING, Any

from sondage import limits
from sondage.errors import InputError
from sondage.goals.settings import positive
from sondage.study.events import Asked, Event, Fidelities, Inputs, Remembered, Setup
from sondage.study.fidelities import UNLIMITED, Prices, exact
from sondage.study.findings import kept_models
from sondage.study.journal import Journal
from sondage.study.ledger import Ledger, Run
from sondage.study.plan import BOOKKEEPING, Plan, fidelity_columns, restored, stored_maps

if TYPE_CHECKING:
    from sondage.goals.adviser import Adviser
    from sondage.study.advice import Advice
    from sondage.study.home import Home
    from sondage.study.levels import Level


def whole(value: Any, what: str, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{what} is {value!r}. Give a whole number from 1 to {most:,}.")
    return int(value)


class Core:
    def __init__(self, home: Home | None = None, predicates: Sequence[Any] = (), plan: Plan | None = None) -> None:
        """A study in memory has only a `plan`. One in a folder follows the last setup in its journal."""
        self.home = home
        self.journal = home.journal if home else Journal()
        self.kept_in = home.private if home else None  # where the last fit is kept
        self.predicates = predicates
        self._plan = plan
        self._setup: Setup | None = None  # the one that the plan stands for
        self._advice: Advice | None = None

    def plan(self, ledger: Ledger) -> Plan:
        if ledger.setup and ledger.setup is not self._setup:
            self._plan, self._setup = restored(ledger.setup, self.predicates), ledger.setup
        assert self._plan
        return self._plan

    def input_names(self, ledger: Ledger) -> list[str]:
        return list(ledger.setup.inputs) if ledger.setup else self.plan(ledger).space.names

    def field_names(self, ledger: Ledger) -> list[str]:
        """Found without building the plan, which is slow."""
        return list(stored_maps(ledger.setup) if ledger.setup else self.plan(ledger).space.fields)

    def shown(self, run: Run, ledger: Ledger) -> Run:
        """A copy for the user or the simulator, with each field in place of its coordinates."""
        run = deepcopy(run)
        is_decoded = self.field_names(ledger) and run.status != "dropped"
        return replace(run, inputs=self.plan(ledger).space.expanded(run.inputs)) if is_decoded else run

    def fidelities(self, ledger: Ledger) -> Fidelities:
        return (ledger.setup or self.plan(ledger)).fidelities

    def prices(self, ledger: Ledger) -> Prices:
        return Prices(self.fidelities(ledger), ledger)

    def budget(self, given: Any) -> Decimal:
        """A number of runs; or with fidelities, a cost."""
        with self.journal.reading() as ledger:
            counts_cost = bool(self.fidelities(ledger))
        return exact(positive(given, "budget") if counts_cost else whole(given, "budget", limits.MAX_RUNS))

    def output_names(self, ledger: Ledger) -> list[str]:
        """The goal's first, then the others that are declared or have had a result."""
        declared = (ledger.setup or self.plan(ledger)).outputs
        taken = {*declared, *BOOKKEEPING, *fidelity_columns(self.fidelities(ledger)), *self.input_names(ledger)}
        taken.update(self.field_names(ledger))
        return [*declared, *(name for name in ledger.outputs if name not in taken)]

    def refuse_mixing(self) -> None:
        if self.home:
            self.home.refuse_mixing()

    def view(self) -> Adviser:
        """The adviser for the runs so far. Looking at it never changes which runs come next."""
        with self.journal.reading() as ledger:
            return self.advice_to_view(ledger).adviser

    def advice_to_view(self, ledger: Ledger) -> Advice:
        from sondage.study.advice import Advice

        plan, advice = self.plan(ledger), self._advice
        if advice is None or advice.plan is not plan or advice.revision != ledger.revision:
            advice = self._advice = Advice(plan, ledger)
            if self.kept_in:
                advice.restore(kept_models(self.kept_in, advice, ledger))
        advice.was_viewed = True
        return advice

    def is_fitted(self, ledger: Ledger) -> bool:
        """Whether `view` would find its models ready."""
        return self._advice is not None and self._advice.revision == ledger.revision == ledger.asked_at

    def choose(
        self, count: int, budget: Decimal = UNLIMITED, *, driven: bool = False, may_lag: bool = False
    ) -> tuple[list[Run], str | None]:
        """New pending runs for up to `count` points; or, for a driver, none and the goal's reason to stop."""
        with self.journal.asking():
            with self.journal.reading() as ledger:
                advice, prices = self._advice_for(ledger, count, may_lag), self.prices(ledger)
                pending, is_first = advice.unseen(ledger), ledger.asked_at != ledger.revision
                # A budget in seconds cannot be shared out until each fidelity has been timed.
                untimed = prices.assumed if driven else []
                timing = [name for name in untimed if ledger.at(name, "pending")]
                trials = advice.trials([name for name in untimed if name not in timing], ledger)[:count]
            if trials or timing:
                return self._enter(advice, trials, UNLIMITED, driven) or [], None
            if driven and (reason := advice.adviser.enough()):
                return [], reason
            points = advice.propose(count, pending, budget - prices.spent)
            runs = self._enter(advice, points, budget, driven, advice.memory() if is_first and points else None)
        return self.choose(count, budget, driven=driven) if runs is None else (runs, None)

    def choose_trial(self, fidelity: str | None) -> list[Run]:
        """For a driver: one new run at this fidelity, if there is any."""
        with self.journal.asking():
            with self.journal.reading() as ledger:
                advice = self._advice_for(ledger, 1, may_lag=False)
                points = advice.trials([fidelity], ledger)
            return self._enter(advice, [(p, at._replace(size=1)) for p, at in points], UNLIMITED, driven=True) or []

    def _advice_for(self, ledger: Ledger, count: int, may_lag: bool) -> Advice:
        from sondage.study.advice import Advice

        refuse_too_many(len(ledger.runs) + count)
        plan = self.plan(ledger)
        if self._advice is None or not self._advice.serves_asking(plan, ledger, may_lag):
            self._advice = Advice(plan, ledger)
        return self._advice

    def _enter(
        self,
        advice: Advice,
        points: Sequence[tuple[Inputs, Level]],
        budget: Decimal,
        driven: bool,
        memory: Remembered | None = None,
    ) -> list[Run] | None:
        """Record the runs of the points that the budget covers. None if the study was edited meanwhile."""
        runs: list[Run] = []
        is_edited = False

        def entries(ledger: Ledger) -> list[Event]:
            nonlocal is_edited
            if is_edited := self.plan(ledger) is not advice.plan:
                return []
            prices = self.prices(ledger)
            unspent = budget - prices.spent
            for group in advice.levels.runs_for(points, ledger):
                if (unspent := unspent - prices.total(group)) < 0:
                    break
                runs.extend(
                    [replace(r, id=ledger.last_id + i, driven=driven) for i, r in enumerate(group, len(runs) + 1)]
                )
            refuse_too_many(len(ledger.runs) + len(runs))
            asked = [Asked(id=run.id, inputs=run.inputs, fidelity=run.fidelity, driven=driven) for run in runs]
            # The memory goes first: a write that is cut short must not leave a run without it.
            return [*([memory] if memory and runs and memory != ledger.next_memory else []), *asked]

        self.journal.update(entries)
        return None if is_edited else deepcopy(runs)


def refuse_too_many(runs: int) -> None:
    if runs > limits.MAX_RUNS:
        raise InputError(f"The study would pass its limit of {limits.MAX_RUNS:,} runs. Add fewer, or start another.")
