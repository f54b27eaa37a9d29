"""The run loop: keep the workers busy, record what they report, and know when to stop."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from decimal import Decimal

from sondage.errors import InputError, SondageError
from sondage.gp.linalg import suitable_threads
from sondage.names import listing, printable
from sondage.simulators.outcome import Outcome
from sondage.simulators.runner import Runner
from sondage.study import status, stopping
from sondage.study.core import Core
from sondage.study.events import Ended, Event, Faulted, Marked, Started, Stopped
from sondage.study.fidelities import UNLIMITED, names_of
from sondage.study.findings import findings
from sondage.study.ledger import EXHAUSTED, Ledger, Run
from sondage.study.progress import Progress, in_words

# Seconds before each retry of a run after a fault. After the last, the run is lost.
RETRY_PAUSES = (0.0, 1.0, 3.0)
MOST_LOST_IN_A_ROW = 2
# Runs are started in small groups, so that the first does not wait while the last is chosen.
MOST_CHOSEN_AT_ONCE = 4
LOOK_SECONDS = 1.0
SECONDS_BETWEEN_FINDINGS = 60


def ending(run_id: int, outcome: Outcome) -> Ended:
    return Ended(
        id=run_id,
        status="lost" if outcome.status == "fault" else outcome.status,
        outputs=outcome.outputs,
        reason=outcome.reason,
        seconds=round(outcome.seconds, 3),
        driven=True,
    )


def _failures_again(ledger: Ledger, fidelity: str | None) -> list[Event]:
    return [Marked(id=run.id, status="pending") for run in ledger.at(fidelity, "failed")]


class Driver:
    def __init__(self, core: Core, runner: Runner, budget: Decimal, workers: int, progress: Progress) -> None:
        self.core, self.journal, self.runner, self.progress = core, core.journal, runner, progress
        self.budget, self.workers = budget, workers
        with self.journal.reading() as ledger:
            self.fidelities = names_of(core.fidelities(ledger))
        self.served = self.fidelities  # those whose runs this driver makes
        self.going: set[int] = set()
        self.retry_at: dict[int, float] = {}
        self.losses = Counter[str | None]()  # at each fidelity, since the last run that ended otherwise
        self.last_ended: int | None = None
        self.findings_due = 0.0
        self.reason: str | None = None  # why no more runs are chosen, until the next result
        self.error: Exception | None = None  # raised once the runs under way have ended

    def drive(self) -> None:
        self._adopt()
        try:
            while self._step():
                pass
        except KeyboardInterrupt:
            # What ended while runs were being chosen would be gone for good from a study in memory.
            for run_id, outcome in self.runner.wait(0) if self.workers > 1 else []:
                if outcome.status == "done":
                    self._record(run_id, outcome)
            raise
        self._conclude()

    def visit(self) -> None:
        """Collect what has ended, start what can be started, and leave it running."""
        self._adopt()
        self._collect(0)
        while self._start():
            pass
        self._collect(0)
        self._conclude()

    def try_one(self, fidelity: str | None) -> int | None:
        """Go on until one run at this fidelity has ended, and return its id."""
        self.served = [fidelity]
        self._adopt()
        while self.last_ended is None and self._step():
            pass
        if self.error:
            raise self.error
        return self.last_ended

    def _step(self) -> bool:
        started = self._start()
        if is_busy := bool(self.going or self.retry_at):
            self._collect(0 if started else LOOK_SECONDS)
        return is_busy

    def _adopt(self) -> None:
        with self.journal.reading() as ledger:
            runs = [run for run in ledger.driven("pending") if not run.redo and run.fidelity in self.served]
            pending = [self.core.shown(run, ledger) for run in runs]
        self.going = {run.id for run in pending if self.runner.adopt(run.id, run.settings)}
        self.journal.update(self._retrials)
        self._triage()

    def _retrials(self, ledger: Ledger) -> list[Event]:
        """Where every run has failed, one is made again, to see whether the simulator has been mended."""
        broken = [name for name in self.served if not ledger.at(name, "done", "pending")]
        return [event for name in broken for event in _failures_again(ledger, name)[:1]]

    def _triage(self) -> None:
        with self.journal.reading() as ledger:
            grid = self.core.plan(ledger).grid
        if grid:
            self.journal.update(lambda ledger: grid.triage(ledger, self.going))

    def _start(self) -> bool:
        """Give work to some of the free workers, and say whether there was any."""
        with self.journal.reading() as ledger:
            plan, prices = self.core.plan(ledger), self.core.prices(ledger)
            pending = {run.id: replace(run) for run in ledger.driven("pending")}
            is_hopeless = any(name in self.served for name in stopping.hopeless(ledger, prices, self.budget))
            has_room = not (is_hopeless or self.reason) and prices.spent < self.budget
            at_once = 1 if plan.grid else MOST_CHOSEN_AT_ONCE if ledger.outputs else self.workers
            self._count(ledger)
        if names_of(plan.fidelities) != self.fidelities:
            self.error = SondageError("The study's fidelities were edited. Run again, to take that up.")
        for run_id in self.going - pending.keys():  # Somebody cancelled it, or told its result.
            self.runner.cancel(run_id)
        self.going &= pending.keys()
        waiting = [run for run in pending.values() if run.id not in self.going and run.fidelity in self.served]
        if plan.fidelities or plan.grid:
            waiting = stopping.affordable(waiting, prices, self.budget)
        self.retry_at = {r.id: self.retry_at[r.id] for r in waiting if r.id in self.retry_at and not self.error}
        ready = [run for run in waiting if self.retry_at.get(run.id, 0) <= time.monotonic()]
        free = max(self.workers - len(self.going), 0)
        wanted = min(free - len(waiting), at_once) if has_room else 0
        if self.error or not ((ready and free) or wanted > 0):
            return False
        try:
            self.core.refuse_mixing()
            with self._sparing_the_cores():
                starts = (ready or self._choose(wanted))[:free]
        except Exception as error:
            self.error = error
            if self.going:
                self.progress.say(f"Waiting for the runs under way, and starting no more: {error}")
            return False
        self._launch(starts)
        with self._sparing_the_cores():
            self._keep_findings()
            self.progress.look(self.core)
        return bool(starts)

    def _sparing_the_cores(self) -> AbstractContextManager[None]:
        """While runs are under way, even the largest fit keeps to one thread."""
        return suitable_threads(0) if self.going else nullcontext()

    def _keep_findings(self) -> None:
        """For `status` in another process, which does not fit a large study itself."""
        if self.core.home and time.monotonic() >= self.findings_due:
            with self.journal.reading() as ledger:
                is_wanted = self.core.is_fitted(ledger) and len(ledger.having("done")) > status.MOST_REFITTED_RUNS
            if is_wanted:
                with suppress(InputError):  # `status` reports it.
                    findings(self.core)
                self.findings_due = time.monotonic() + SECONDS_BETWEEN_FINDINGS

    def _choose(self, count: int) -> list[Run]:
        if self.budget == UNLIMITED:  # Only a trial has no budget.
            runs, reason = self.core.choose_trial(self.served[0]), None
        else:
            runs, reason = self.core.choose(count, self.budget, driven=True, may_lag=self.workers > 1)
        if not runs:
            self.reason = reason or EXHAUSTED
        return runs

    def _launch(self, starts: Sequence[Run]) -> None:
        with self.journal.reading() as ledger:
            starts = [self.core.shown(run, ledger) for run in starts]
        for run in starts:
            self.retry_at.pop(run.id, None)
            self.going.add(run.id)
            self.journal.record(Started(id=run.id, handle=self.runner.start(run.id, run.settings)))
        with self.journal.reading() as ledger:
            self._count(ledger)

    def _count(self, ledger: Ledger) -> None:
        prices = self.core.prices(ledger)
        ended = prices.spent - prices.total(ledger.having("pending"))
        self.progress.count(ended, len(self.going), len(ledger.having("failed", "lost")))

    def _collect(self, timeout: float) -> None:
        if not self.going:
            time.sleep(min(timeout, LOOK_SECONDS / 10))
        for run_id, outcome in self.runner.wait(timeout):
            self.going.discard(run_id)
            self._record(run_id, outcome)

    def _record(self, run_id: int, outcome: Outcome) -> None:
        def events(ledger: Ledger) -> list[Event]:
            run = ledger.run(run_id)
            if run.status != "pending":
                return [ending(run_id, outcome)] if run.status == "cancelled" and outcome.status == "done" else []
            if outcome.status == "fault" and run.faults < len(RETRY_PAUSES):
                self.retry_at[run_id] = time.monotonic() + RETRY_PAUSES[run.faults]
                return [Faulted(id=run_id, reason=outcome.reason)]
            is_mended = outcome.status == "done" and run.failed_before and not ledger.at(run.fidelity, "done")
            return [ending(run_id, outcome), *(_failures_again(ledger, run.fidelity) if is_mended else [])]

        if not self.journal.update(events):
            return
        self._triage()
        with self.journal.reading() as ledger:
            run = replace(ledger.run(run_id))
            absent = stopping.never_given(self.core.plan(ledger), ledger, run.fidelity) if run.status == "done" else []
            self._count(ledger)
        if run.status == "pending":
            self.progress.say(in_words(replace(run, status="will be tried again")))
            return
        self.progress.say(in_words(run), is_routine=run.status == "done" and not run.reason)
        self.reason, self.last_ended = None, run_id
        self.losses[run.fidelity] = self.losses[run.fidelity] + 1 if run.status == "lost" else 0
        where = stopping.at(run.fidelity)
        if absent:
            self.error = SondageError(
                f"No run{where} has given {listing(absent)}, which the goal needs. Mend the simulator or the goal "
                f"and run again: the other results are kept.\n{printable(run.reason)}"
            )
        if self.losses[run.fidelity] >= MOST_LOST_IN_A_ROW:
            self.error = SondageError(
                f"{MOST_LOST_IN_A_ROW} runs in a row{where} were lost to faults, each after {len(RETRY_PAUSES)} "
                f"retries. They cost no budget. Mend the cause and run again.\n{printable(run.reason)}"
            )

    def _conclude(self) -> None:
        if self.error:
            raise self.error
        with self.journal.reading() as ledger:
            if self.going or self.retry_at:
                return
            reason, complaint = stopping.verdict(self.core.plan(ledger), ledger, self.budget, self.reason)
        if complaint:
            self.journal.record(Stopped(reason=str(reason)))
            raise SondageError(complaint)
        if reason:
            self.journal.update(lambda ledger: [] if ledger.stopped == reason else [Stopped(reason=reason)])
