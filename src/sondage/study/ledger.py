"""A study's state, which is the replay of its events."""

from collections import Counter
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from sondage.errors import InputError
from sondage.simulators.templates import FIDELITY
from sondage.study import events
from sondage.study.events import Inputs, Outputs

STATUSES = ("done", "failed", "pending", "blank", "lost", "cancelled", "withdrawn", "dropped")
# The runs that count towards the budget.
COUNTED = ("done", "failed", "pending", "blank")
# The runs that the search knows to have been made.
TRIED = ("done", "failed", "lost", "blank")
MEMORIES_KEPT = 600
EXHAUSTED = "every run that can be made has been made"


@dataclass
class Run:
    id: int
    inputs: dict[str, Any]  # in a study's ledger, a field is there as its coordinates
    status: str = "pending"
    outputs: Outputs = field(default_factory=dict)
    reason: str = ""
    fidelity: str | None = None
    seconds: float | None = field(default=None, repr=False)
    driven: bool = field(default=False, repr=False)  # it is a driver's to make, or a driver gave its result
    handle: str | None = field(default=None, repr=False)
    faults: int = field(default=0, repr=False)
    redo: bool = field(default=False, repr=False)  # the result in its folder is not to be collected again
    failed_before: bool = field(default=False, repr=False)
    imported: events.Added | None = field(default=None, repr=False)

    @property
    def settings(self) -> Inputs:
        """The inputs, and the fidelity if there is one."""
        return self.inputs | {FIDELITY: self.fidelity} if self.fidelity else self.inputs


class Ledger:
    def __init__(self) -> None:
        self.runs: dict[int, Run] = {}
        self.last_id = 0
        self.setup: events.Setup | None = None
        self.basis = events.Basis()
        self.stopped: str | None = None
        self.failures_in_a_row = Counter[str | None]()  # of a driver's runs at each fidelity, since one last stopped
        self.outputs: dict[str, None] = {}  # every name that has had a result, in order
        self.revision = 0  # rises whenever what the models are fitted to changes
        self.asked_at = -1  # the revision at the last ask
        # A fit's memory serves from the next revision on, so that one revision always gives one model.
        self.memory: events.Remembered | None = None
        self.next_memory: events.Remembered | None = None
        self.memories: dict[int, events.Remembered] = {}  # the first ones, by the run that their fit chose

    def run(self, run_id: object) -> Run:
        if isinstance(run_id, Integral) and not isinstance(run_id, bool) and int(run_id) in self.runs:
            return self.runs[int(run_id)]
        remedy = f"The ids go from 1 to {self.last_id}." if self.runs else "Ask for a run first, or add a table."
        raise InputError(f"There is no run {run_id!r}. {remedy}")

    def having(self, *statuses: str) -> list[Run]:
        return [run for run in self.runs.values() if run.status in statuses]

    def driven(self, *statuses: str) -> list[Run]:
        return [run for run in self.having(*statuses) if run.driven]

    def at(self, fidelity: str | None, *statuses: str) -> list[Run]:
        """A driver's runs at one fidelity."""
        return [run for run in self.driven(*statuses) if run.fidelity == fidelity]

    @property
    def first_failures(self) -> dict[str | None, int]:
        """How many runs have just failed, at each fidelity at which the simulator has never succeeded."""
        return {name: count for name, count in self.failures_in_a_row.items() if count and not self.at(name, "done")}

    @property
    def counted(self) -> int:
        return len(self.having(*COUNTED))

    def apply(self, event: events.Event) -> None:
        """Raises a ValueError for an event that cannot follow those before it."""
        match event:
            case events.Asked():
                self._enter(Run(event.id, event.inputs, fidelity=event.fidelity, driven=event.driven))
                self.asked_at = self.revision
            case events.Ended():
                run = self.run(event.id)
                run.status, run.outputs, run.reason = event.status, event.outputs, event.reason
                run.seconds, run.driven = event.seconds, event.driven
                if event.driven and event.status != "lost":
                    streaks = self.failures_in_a_row
                    streaks[run.fidelity] = streaks[run.fidelity] + 1 if event.status == "failed" else 0
                self._revise(run.outputs)
            case events.Started():
                run = self.run(event.id)
                run.handle, run.redo = event.handle, False
            case events.Remembered():
                self.next_memory = event
                if len(self.memories) < MEMORIES_KEPT:
                    self.memories[self.last_id + 1] = event
            case events.Added():
                result = event.status, event.outputs, event.reason, event.fidelity, event.seconds
                self._enter(Run(event.id, event.inputs, *result, imported=event))
                self._revise(event.outputs)
            case events.Faulted():
                run = self.run(event.id)
                run.faults, run.reason, run.handle, run.redo = run.faults + 1, event.reason, None, True
            case events.Amended():
                run = self.run(event.id)
                run.inputs, run.fidelity = event.inputs, event.fidelity
                self._revise()
            case events.Marked():
                self._mark(self.run(event.id), event)
            case events.Stopped():
                self.stopped, self.failures_in_a_row = event.reason, Counter()
            case events.Basis():
                self._rebase(event)
            case events.Setup():
                self._set_up(event)

    def _enter(self, run: Run) -> None:
        if run.id <= self.last_id:
            raise ValueError(f"Run {run.id} comes after run {self.last_id}.")
        self.runs[run.id], self.last_id, self.stopped = run, run.id, None

    def _revise(self, outputs: Outputs | None = None) -> None:
        self.revision += 1
        self.memory = self.next_memory
        self.outputs.update(dict.fromkeys(outputs or ()))

    def _mark(self, run: Run, event: events.Marked) -> None:
        if run.status != "pending":
            self._revise()
        run.failed_before = run.status == "failed"
        run.status, run.reason = event.status, event.reason
        if event.status == "pending":
            run.outputs, run.faults, run.handle = {}, 0, None
            run.driven, run.redo, self.stopped = True, True, None

    def _rebase(self, event: events.Basis) -> None:
        self.basis = event
        if event.drop:
            for run in self.runs.values():
                run.status = "dropped"
            self.next_memory, self.memories, self.stopped, self.failures_in_a_row = None, {}, None, Counter()
            self._revise()

    def _set_up(self, event: events.Setup) -> None:
        old = self.setup
        if old and (list(old.inputs.items()), old.samples) != (list(event.inputs.items()), event.samples):
            self.next_memory, self.memories = None, {}  # Hyperparameters are relative to the inputs' order and ranges.
        self.setup, self.stopped = event, None
        self._revise()
