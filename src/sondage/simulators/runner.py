"""The one face that every way of running shows to the driver."""

from collections.abc import Mapping
from typing import Protocol

from sondage.errors import InputError
from sondage.simulators.command import CommandSimulator
from sondage.simulators.executors import ExecutorRunner, InlineRunner, ProcessRunner
from sondage.simulators.function import FunctionSimulator
from sondage.simulators.local import LocalRunner
from sondage.simulators.outcome import Outcome
from sondage.simulators.queues import QueueRunner


class Runner(Protocol):
    """Starts runs and reports how they end. The driver decides how many go at once. Not thread-safe.

    The driver journals a run before it calls `start`. After a restart it calls `adopt` for each of
    its pending runs, and `start` for those that were not adopted. A run's folder, not the handle, is
    what `adopt` goes by, so it does not matter whether the driver lived to journal the handle.
    """

    def start(self, run_id: int, inputs: Mapping[str, object]) -> str | None:
        """Begin a fresh attempt, and return a handle to show the user: a job id, "host:pid" or None.

        An earlier attempt is stopped and its folder set aside. Trouble in starting is not raised:
        `wait` reports it as a fault.
        """

    def adopt(self, run_id: int, inputs: Mapping[str, object]) -> bool:
        """Take over an earlier driver's attempt at these inputs, so that `wait` reports it.

        False means that it never began, or stopped with its driver: `start` it, and count no fault.
        """

    def wait(self, timeout: float | None = None) -> list[tuple[int, Outcome]]:
        """The runs that have ended, each reported once, as soon as there is one.

        Empty after `timeout` seconds, or at once if nothing is going. `wait(0)` looks once.
        A function that runs in the calling thread runs here, however long it takes.
        """

    def cancel(self, run_id: int) -> None:
        """Stop a started or adopted run, as far as it can be stopped. `wait` will not report it."""

    def close(self) -> None:
        """Stop local work promptly. Queue jobs stay alive, and finished runs can still be adopted."""


def open_runner(simulator: CommandSimulator | FunctionSimulator, workers: int = 1, executor: object = None) -> Runner:
    """The runner for a simulator, to be closed after use.

    `executor` is a `concurrent.futures.Executor`, a Dask client or a Dask scheduler's address. Without
    one, a command goes to its queue or runs on this machine, and a function runs in the calling thread
    or, for several `workers`, in local processes.
    """
    if isinstance(simulator, CommandSimulator) and simulator.settings.queue:
        if executor is not None:
            raise InputError("Both [simulator.queue] and an executor are given. Leave one out.")
        return QueueRunner(simulator, simulator.settings.queue)
    if executor is not None:
        return ExecutorRunner(simulator, executor)
    if isinstance(simulator, CommandSimulator):
        return LocalRunner(simulator, workers)
    return ProcessRunner(simulator, workers) if workers > 1 else InlineRunner(simulator)
