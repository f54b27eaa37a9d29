"""What every way of working on a study shares: its journal, its plan, and the choice of runs."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from numbers import Integral
from typing import TYPE_CHECKING, Any

from sondage import limits
from sondage.errors import InputError
from sondage.study.events import Asked, Event, Setup
from sondage.study.journal import Journal
from sondage.study.ledger import Ledger, Run
from sondage.study.plan import BOOKKEEPING, Plan, restored

if TYPE_CHECKING:
    from sondage.goals.adviser import Adviser
    from sondage.study.advice import Advice
    from sondage.study.home import Home


def whole(value: Any, what: str, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{what} is {value!r}. Give a whole number from 1 to {most:,}.")
    return int(value)


class Core:
    def __init__(self, home: Home | None = None, predicates: Sequence[Any] = (), plan: Plan | None = None) -> None:
        """A study in memory has only a `plan`. One in a folder follows the last setup in its journal."""
        self.home = home
        self.journal = home.journal if home else Journal()
        self._predicates = predicates
        self._plan = plan
        self._setup: Setup | None = None  # the one that the plan stands for
        self._advice: Advice | None = None

    def plan(self, ledger: Ledger) -> Plan:
        if ledger.setup and ledger.setup is not self._setup:
            self._plan, self._setup = restored(ledger.setup, self._predicates), ledger.setup
        assert self._plan
        return self._plan

    def input_names(self, ledger: Ledger) -> list[str]:
        return list(ledger.setup.inputs) if ledger.setup else self.plan(ledger).region.space.names

    def output_names(self, ledger: Ledger) -> list[str]:
        """The goal's first, then the others that are declared or have had a result."""
        declared = (ledger.setup or self.plan(ledger)).outputs
        taken = {*declared, *BOOKKEEPING, *self.input_names(ledger)}
        return [*declared, *(name for name in ledger.outputs if name not in taken)]

    def refuse_mixing(self) -> None:
        if self.home:
            self.home.refuse_mixing()

    def view(self) -> Adviser:
        """The adviser for the runs so far. Looking at it never changes which runs come next."""
        from sondage.study.advice import Advice

        with self.journal.reading() as ledger:
            plan, advice = self.plan(ledger), self._advice
            if advice is None or advice.plan is not plan or advice.revision != ledger.revision:
                advice = self._advice = Advice(plan, ledger)
        advice.was_viewed = True
        return advice.adviser

    def is_fitted(self, ledger: Ledger) -> bool:
        """Whether `view` would find its models ready."""
        return self._advice is not None and self._advice.revision == ledger.revision == ledger.asked_at

    def choose(self, count: int, *, driven: bool = False, may_lag: bool = False) -> tuple[list[Run], str | None]:
        """Up to `count` new pending runs; or, for a driver, none and the goal's reason to stop."""
        from sondage.study.advice import Advice

        with self.journal.asking():
            with self.journal.reading() as ledger:
                if len(ledger.runs) + count > limits.MAX_RUNS:
                    raise InputError(f"The study would pass its limit of {limits.MAX_RUNS:,} runs. Start another.")
                plan, advice = self.plan(ledger), self._advice
                if advice is None or not advice.serves_asking(plan, ledger, may_lag):
                    advice = self._advice = Advice(plan, ledger)
                pending, is_first = advice.unseen(ledger), ledger.asked_at != ledger.revision
            if driven and (reason := advice.adviser.enough()):
                return [], reason
            points = advice.propose(count, pending)
            memory = advice.memory() if is_first and points else None

            def entries(ledger: Ledger) -> list[Event]:
                if self.plan(ledger) is not plan:
                    return []
                asked = [Asked(id=ledger.last_id + i, inputs=p, driven=driven) for i, p in enumerate(points, 1)]
                # The memory goes first: a write that is cut short must not leave a run without it.
                return [*([memory] if memory and memory != ledger.next_memory else []), *asked]

            asked = [event for event in self.journal.update(entries) if isinstance(event, Asked)]
        if points and not asked:  # The study was edited meanwhile.
            return self.choose(count, driven=driven)
        return [Run(event.id, deepcopy(event.inputs), driven=driven) for event in asked], None
