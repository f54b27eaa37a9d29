"""The user's word on runs: cancelling, withdrawing, retrying, and keeping or dropping after a change."""

from collections.abc import Sequence
from contextlib import suppress

from sondage.errors import InputError
from sondage.study.core import Core
from sondage.study.events import Event, Marked
from sondage.study.fidelities import names_of
from sondage.study.ledger import Ledger, Run


def _allowed(ledger: Ledger, run_ids: Sequence[int], statuses: Sequence[str], remedy: str) -> list[Run]:
    runs = {run.id: run for run in map(ledger.run, run_ids)}
    for run in runs.values():
        if run.status not in statuses:
            raise InputError(f"Run {run.id} has the status {run.status!r}. {remedy}")
    return list(runs.values())


def cancel(core: Core, run_ids: Sequence[int]) -> None:
    def events(ledger: Ledger) -> list[Event]:
        remedy = "Only a pending run can be cancelled; withdraw one that has ended."
        runs = _allowed(ledger, run_ids, ["pending", "cancelled"], remedy)
        return [Marked(id=run.id, status="cancelled") for run in runs if run.status == "pending"]

    core.journal.update(events)
    _stop(core, run_ids)


def withdraw(core: Core, run_ids: Sequence[int], reason: str) -> None:
    def events(ledger: Ledger) -> list[Event]:
        remedy = "Only a run that has ended can be withdrawn; cancel a pending one."
        runs = _allowed(ledger, run_ids, ["done", "failed", "blank", "lost", "withdrawn"], remedy)
        return [Marked(id=run.id, status="withdrawn", reason=str(reason)) for run in runs if run.status != "withdrawn"]

    core.journal.update(events)


def retry(core: Core, run_ids: Sequence[int]) -> list[int]:
    def events(ledger: Ledger) -> list[Event]:
        remedy = "To make a finished run again, withdraw it first."
        named = _allowed(ledger, run_ids, ["failed", "lost", "blank", "cancelled", "withdrawn"], remedy)
        runs = named or ledger.driven("failed", "lost")
        if runs:
            core.plan(ledger).space.encode([run.inputs for run in runs])  # The inputs may have been edited.
        for run in runs:
            if run.fidelity not in names_of(core.fidelities(ledger)):
                raise InputError(f"Run {run.id} is from before the fidelities were edited, and cannot be made again.")
        return [Marked(id=run.id, status="pending") for run in runs]

    return [event.id for event in core.journal.update(events) if isinstance(event, Marked)]


def settle(core: Core, drop: bool, fidelity: str | None) -> None:
    if drop and fidelity is not None:
        raise InputError("A fidelity says where old runs are kept. To drop them, leave it out.")
    if core.home is None:
        raise InputError("A study in memory has no command, files or units that could change. Withdraw runs by id.")
    with core.journal.reading() as ledger:
        pending = [run.id for run in ledger.having("pending")]
    core.home.settle(drop, fidelity)
    with core.journal.reading() as ledger:
        dropped = [run_id for run_id in pending if ledger.run(run_id).status == "dropped"]
    _stop(core, dropped)


def _stop(core: Core, run_ids: Sequence[int]) -> None:
    """End their programs and queue jobs, even if no driver is there to do it."""
    from sondage.simulators.folder import RunFolder

    if core.home is None:
        return
    with core.journal.reading() as ledger:
        folders = [(run.fidelity, RunFolder.of(core.home.folder, run.id)) for run in map(ledger.run, run_ids)]
    with suppress(InputError):  # Away from the queue's programs, a stopped job still ends as soon as it begins.
        for fidelity, simulator in core.home.simulators.items():
            if simulator.settings.queue and not core.home.journal.has_driver():
                from sondage.simulators.queues import QueueRunner

                QueueRunner(simulator, simulator.settings.queue).withdraw(f for at, f in folders if at == fidelity)
    for _, folder in folders:
        folder.stop()
