"""The run loop: keep the workers busy, record what they report, and know when to stop."""

import time
from collections.abc import Sequence
from dataclasses import replace

from sondage.errors import SondageError
from sondage.simulators.outcome import Outcome
from sondage.simulators.runner import Runner
from sondage.study.core import Core
from sondage.study.events import Ended, Event, Faulted, Inputs, Marked, Started, Stopped
from sondage.study.ledger import Ledger
from sondage.study.progress import Progress, in_words, printable

# Seconds before each retry of a run after a fault. After the last, the run is lost.
RETRY_PAUSES = (0.0, 1.0, 3.0)
MOST_LOST_IN_A_ROW = 2
MOST_FIRST_FAILURES = 5
# Runs are started in small groups, so that the first does not wait while the last is chosen.
MOST_CHOSEN_AT_ONCE = 4
LOOK_SECONDS = 1.0


def ending(run_id: int, outcome: Outcome) -> Ended:
    return Ended(
        id=run_id,
        status="lost" if outcome.status == "fault" else outcome.status,
        outputs=outcome.outputs,
        reason=outcome.reason,
        seconds=round(outcome.seconds, 3),
        driven=True,
    )


class Driver:
    def __init__(self, core: Core, runner: Runner, budget: int, workers: int, progress: Progress) -> None:
        self.core, self.journal, self.runner, self.progress = core, core.journal, runner, progress
        self.budget, self.workers = budget, workers
        self.going: set[int] = set()
        self.retry_at: dict[int, float] = {}
        self.failures: list[str] = []
        self.losses: list[str] = []  # since the last run that ended otherwise
        self.probe: int | None = None
        self.reason: str | None = None  # why no more runs are chosen, until the next result
        self.error: SondageError | None = None  # raised once the runs under way have ended

    def drive(self, once: bool = False) -> None:
        """With `once`, collect what has ended, start what can be started, and leave it running."""
        self._adopt()
        if once:
            self._collect(0)
            while self._start():
                pass
            self._collect(0)
        else:
            while (started := self._start()) or self.going or self.retry_at:
                self._collect(0 if started else LOOK_SECONDS)
        self._conclude()

    def _adopt(self) -> None:
        with self.journal.reading() as ledger:
            pending = [(run.id, run.inputs) for run in ledger.having("pending") if run.driven and not run.redo]
            failed = [run.id for run in ledger.having("failed") if run.driven]
            is_stuck = failed and not ledger.having("done", "pending")
        self.going = {run_id for run_id, inputs in pending if self.runner.adopt(run_id, inputs)}
        if is_stuck:
            # If one of the failures succeeds now, the simulator was mended, and they said nothing of their inputs.
            self.probe = failed[0]
            self.journal.record(Marked(id=self.probe, status="pending"))

    def _start(self) -> bool:
        """Give work to some of the free workers, and say whether there was any."""
        with self.journal.reading() as ledger:
            pending = {run.id: run.inputs for run in ledger.having("pending") if run.driven}
            room, has_results = self.budget - ledger.spent, bool(ledger.outputs)
            self._count(ledger)
        for run_id in self.going - pending.keys():  # Somebody cancelled it, or told its result.
            self.runner.cancel(run_id)
        self.going &= pending.keys()
        self.retry_at = {run_id: at for run_id, at in self.retry_at.items() if run_id in pending and not self.error}
        waiting = [run_id for run_id in pending if run_id not in self.going]
        ready = [run_id for run_id in waiting if self.retry_at.get(run_id, 0) <= time.monotonic()]
        free = max(self.workers - len(self.going), 0)
        wanted = 0 if self.reason or len(self.failures) >= MOST_FIRST_FAILURES else min(free - len(waiting), room)
        if self.error or not ((ready and free) or wanted > 0):
            return False
        try:
            self.core.refuse_mixing()
            starts = [(run_id, pending[run_id]) for run_id in ready[:free]]
            starts = starts or self._choose(min(wanted, MOST_CHOSEN_AT_ONCE) if has_results else wanted)
        except SondageError as error:
            self.error = error
            return False
        self._launch(starts)
        return bool(starts)

    def _choose(self, count: int) -> list[tuple[int, Inputs]]:
        runs, reason = self.core.choose(count, driven=True, may_lag=self.workers > 1)
        if not runs:
            self.reason = reason or "every run that can be made has been made"
        return [(run.id, run.inputs) for run in runs]

    def _launch(self, starts: Sequence[tuple[int, Inputs]]) -> None:
        for run_id, inputs in starts:
            self.retry_at.pop(run_id, None)
            self.going.add(run_id)
            self.journal.record(Started(id=run_id, handle=self.runner.start(run_id, inputs)))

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
            is_mended = run_id == self.probe and outcome.status == "done"
            again = [Marked(id=r.id, status="pending") for r in ledger.having("failed") if is_mended and r.driven]
            return [ending(run_id, outcome), *again]

        if not self.journal.update(events):
            return
        with self.journal.reading() as ledger:
            run, has_succeeded = replace(ledger.run(run_id)), bool(ledger.having("done"))
            self._count(ledger)
        if run.status == "pending":
            self.progress.say(in_words(replace(run, status="will be tried again")))
            return
        self.progress.say(in_words(run), is_routine=run.status == "done" and not run.reason)
        self.reason = None
        self.losses = [*self.losses, run.reason] if run.status == "lost" else []
        self.failures = [*self.failures, f"Run {run_id}: {run.reason}"] if not has_succeeded and not self.losses else []
        if len(self.losses) >= MOST_LOST_IN_A_ROW:
            self.error = SondageError(
                f"{len(self.losses)} runs in a row were lost to faults, each after {len(RETRY_PAUSES)} retries. "
                f"They cost no budget. Mend the cause and run again.\n{printable(run.reason)}"
            )

    def _conclude(self) -> None:
        if self.error:
            raise self.error
        with self.journal.reading() as ledger:
            if any(run.driven for run in ledger.having("pending")):
                return
            is_spent = ledger.spent >= self.budget
        if self.failures and (is_spent or self.reason or len(self.failures) >= MOST_FIRST_FAILURES):
            raise SondageError(
                f"No run has succeeded, and {len(self.failures)} failed. Mend the simulator and run again: "
                f"the failed runs are then made again within the same budget.\n{printable(self.failures[-1])}"
            )
        if reason := f"the budget of {self.budget} runs is spent" if is_spent else self.reason:
            self.journal.update(lambda ledger: [] if ledger.stopped == reason else [Stopped(reason=reason)])
