"""The run loop: keep the workers busy, record what they report, and know when to stop."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from sondage.errors import InputError, SondageError
from sondage.names import listing
from sondage.simulators.outcome import Outcome
from sondage.simulators.runner import Runner
from sondage.study.core import Core
from sondage.study.events import Ended, Event, Faulted, Inputs, Marked, Started, Stopped
from sondage.study.ledger import EXHAUSTED, Ledger
from sondage.study.progress import Progress, in_words, printable

# Seconds before each retry of a run after a fault. After the last, the run is lost.
RETRY_PAUSES = (0.0, 1.0, 3.0)
MOST_LOST_IN_A_ROW = 2
MOST_FIRST_FAILURES = 5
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


def _failures_again(ledger: Ledger) -> list[Event]:
    return [Marked(id=run.id, status="pending") for run in ledger.driven("failed")]


class Driver:
    def __init__(self, core: Core, runner: Runner, budget: int, workers: int, progress: Progress) -> None:
        self.core, self.journal, self.runner, self.progress = core, core.journal, runner, progress
        self.budget, self.workers = budget, workers
        self.going: set[int] = set()
        self.retry_at: dict[int, float] = {}
        self.losses: list[str] = []  # since the last run that ended otherwise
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

    def try_one(self) -> int | None:
        """Go on until one run has ended, and return its id."""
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
            pending = [(run.id, run.inputs) for run in ledger.driven("pending") if not run.redo]
        self.going = {run_id for run_id, inputs in pending if self.runner.adopt(run_id, inputs)}
        # Where every run has failed, one is made again, to see whether the simulator has been mended.
        self.journal.update(lambda ledger: [] if ledger.driven("done", "pending") else _failures_again(ledger)[:1])

    def _start(self) -> bool:
        """Give work to some of the free workers, and say whether there was any."""
        with self.journal.reading() as ledger:
            pending = {run.id: run.inputs for run in ledger.driven("pending")}
            is_hopeless, has_results = ledger.first_failures >= MOST_FIRST_FAILURES, bool(ledger.outputs)
            room = 0 if is_hopeless or self.reason else self.budget - ledger.spent
            self._count(ledger)
        for run_id in self.going - pending.keys():  # Somebody cancelled it, or told its result.
            self.runner.cancel(run_id)
        self.going &= pending.keys()
        self.retry_at = {run_id: at for run_id, at in self.retry_at.items() if run_id in pending and not self.error}
        waiting = [run_id for run_id in pending if run_id not in self.going]
        ready = [run_id for run_id in waiting if self.retry_at.get(run_id, 0) <= time.monotonic()]
        free = max(self.workers - len(self.going), 0)
        wanted = min(free - len(waiting), room)
        if self.error or not ((ready and free) or wanted > 0):
            return False
        try:
            self.core.refuse_mixing()
            starts = [(run_id, pending[run_id]) for run_id in ready[:free]]
            starts = starts or self._choose(min(wanted, MOST_CHOSEN_AT_ONCE) if has_results else wanted)
        except Exception as error:
            self.error = error
            if self.going:
                self.progress.say(f"Waiting for the runs under way, and starting no more: {error}")
            return False
        self._launch(starts)
        self._keep_findings()
        return bool(starts)

    def _keep_findings(self) -> None:
        """For `status` in another process, which does not fit a large study itself."""
        if self.core.home and time.monotonic() >= self.findings_due:
            from sondage.study.status import MOST_REFITTED_RUNS, findings

            with self.journal.reading() as ledger:
                is_wanted = self.core.is_fitted(ledger) and len(ledger.having("done")) > MOST_REFITTED_RUNS
            if is_wanted:
                with suppress(InputError):  # `status` reports it.
                    findings(self.core)
                self.findings_due = time.monotonic() + SECONDS_BETWEEN_FINDINGS

    def _choose(self, count: int) -> list[tuple[int, Inputs]]:
        runs, reason = self.core.choose(count, driven=True, may_lag=self.workers > 1)
        if not runs:
            self.reason = reason or EXHAUSTED
        return [(run.id, run.inputs) for run in runs]

    def _launch(self, starts: Sequence[tuple[int, Inputs]]) -> None:
        for run_id, inputs in starts:
            self.retry_at.pop(run_id, None)
            self.going.add(run_id)
            self.journal.record(Started(id=run_id, handle=self.runner.start(run_id, inputs)))
        with self.journal.reading() as ledger:
            self._count(ledger)

    def _count(self, ledger: Ledger) -> None:
        self.progress.count(ledger.spent - len(ledger.having("pending")), len(self.going))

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
            is_mended = outcome.status == "done" and run.failed_before and not ledger.driven("done")
            return [ending(run_id, outcome), *(_failures_again(ledger) if is_mended else [])]

        if not self.journal.update(events):
            return
        with self.journal.reading() as ledger:
            run = replace(ledger.run(run_id))
            absent = self._never_given(ledger) if run.status == "done" else []
            self._count(ledger)
        if run.status == "pending":
            self.progress.say(in_words(replace(run, status="will be tried again")))
            return
        self.progress.say(in_words(run), is_routine=run.status == "done" and not run.reason)
        self.reason, self.last_ended = None, run_id
        self.losses = [*self.losses, run.reason] if run.status == "lost" else []
        if absent:
            self.error = SondageError(
                f"No run has given {listing(absent)}, which the goal needs. Mend the simulator or the goal and run "
                f"again: the other results are kept.\n{printable(run.reason)}"
            )
        if len(self.losses) >= MOST_LOST_IN_A_ROW:
            self.error = SondageError(
                f"{len(self.losses)} runs in a row were lost to faults, each after {len(RETRY_PAUSES)} retries. "
                f"They cost no budget. Mend the cause and run again.\n{printable(run.reason)}"
            )

    def _never_given(self, ledger: Ledger) -> list[str]:
        """The goal's outputs that no run has. They are looked for every few runs, so that a user can press on."""
        absent = [name for name in self.core.plan(ledger).goal.outputs if name not in ledger.outputs]
        return absent if absent and not len(ledger.driven("done")) % MOST_FIRST_FAILURES else []

    def _conclude(self) -> None:
        if self.error:
            raise self.error
        with self.journal.reading() as ledger:
            if ledger.driven("pending"):
                return
            failed = [f"Run {run.id}: {run.reason}" for run in ledger.driven("failed") if ledger.first_failures]
            reason = f"the budget of {self.budget} runs is spent" if ledger.spent >= self.budget else self.reason
        if failed and (reason or len(failed) >= MOST_FIRST_FAILURES):
            self.journal.record(Stopped(reason="the first runs all failed"))
            raise SondageError(
                f"The simulator's first runs all failed ({len(failed)}). Mend it and run again: "
                f"they are then made again within the same budget.\n{printable(failed[-1])}"
            )
        if reason:
            self.journal.update(lambda ledger: [] if ledger.stopped == reason else [Stopped(reason=reason)])
