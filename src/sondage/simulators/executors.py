"""Running in the calling thread, in local processes, on an executor or on Dask."""

import re
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import loky

from sondage.errors import InputError, SondageError
from sondage.simulators.command import CommandSimulator
from sondage.simulators.folder import RunFolder
from sondage.simulators.function import FunctionSimulator
from sondage.simulators.outcome import Outcome, fault, from_exit_code
from sondage.simulators.processes import thread_limits
from sondage.simulators.watching import Watch, WatchingRunner

# Workers leave when idle for this long, so that those of a killed driver do not stay for ever.
IDLE_SECONDS = 60


@dataclass
class _Waiting:
    task: Callable[[], Outcome]

    def poll(self) -> None:
        """A task has no outcome before its turn."""

    def stop(self) -> None:
        """A task that is dropped before its turn never runs."""


class InlineRunner(WatchingRunner):
    """Calls the function inside `wait`, a run at a time, where a debugger and Ctrl-C reach it."""

    def __init__(self, simulator: FunctionSimulator) -> None:
        super().__init__(simulator.folder)
        self.simulator = simulator

    def launch(self, run_id: int, inputs: Mapping[str, object]) -> tuple[Watch, None]:
        return _Waiting(self.simulator.task(run_id, inputs)), None

    def look(self) -> list[tuple[int, Outcome]]:
        if ended := super().look():
            return ended
        for run_id, watch in self.watches.items():
            if isinstance(watch, _Waiting):
                return [(run_id, watch.task())]
        return []


@dataclass
class _FutureWatch:
    future: Future[Outcome]
    program_folder: RunFolder | None

    def poll(self) -> Outcome | None:
        if not self.future.done():
            return None
        if self.future.cancelled():
            return fault("The executor dropped the run.")
        error = self.future.exception()
        return self.future.result() if error is None else self.blame(error)

    def blame(self, error: BaseException) -> Outcome:
        # The function's own exceptions come back as outcomes, so this one is the executor's.
        return fault(f"The worker was lost or could not start the run. {type(error).__name__}: {error}")

    def stop(self) -> None:
        self.future.cancel()
        if self.program_folder:
            self.program_folder.stop()


class ExecutorRunner(WatchingRunner):
    """Sends runs to the user's executor or Dask cluster, which it leaves open."""

    def __init__(self, simulator: CommandSimulator | FunctionSimulator, executor: Any) -> None:
        super().__init__(simulator.folder)
        self.simulator = simulator
        self.owned = ExitStack()
        if isinstance(executor, str):
            executor = self.owned.enter_context(_dask_client(executor))
        if hasattr(executor, "get_executor"):
            executor = executor.get_executor(pure=False)  # Or Dask would answer a replicate from memory.
        if not isinstance(executor, Executor):
            raise InputError(
                f"{executor!r} is no executor. Give a concurrent.futures.Executor, a Dask client, "
                "or a Dask scheduler's address."
            )
        self.executor = executor

    def launch(self, run_id: int, inputs: Mapping[str, object]) -> tuple[Watch, None]:
        future = _submit(self, self.executor, self.simulator.task(run_id, inputs))
        if isinstance(self.simulator, CommandSimulator):
            return _FutureWatch(future, RunFolder.of(self.simulator.folder, run_id)), None
        return _FutureWatch(future, None), None

    def close(self) -> None:
        with self.owned:
            super().close()


@dataclass
class _WorkerWatch(_FutureWatch):
    worker: Any
    idle: list[Any]

    def poll(self) -> Outcome | None:
        outcome = super().poll()
        if outcome and self.future.exception() is None:
            self.idle.append(self.worker)
        elif outcome:
            self.stop()
        return outcome

    def blame(self, error: BaseException) -> Outcome:
        # loky gives the exit code only in its message, as in "{SIGSEGV(-11)}".
        if code := re.search(r"exit codes of the workers are \{\w+\((-?\d+)\)", str(error)):
            return from_exit_code("The function's process", int(code[1]))
        return super().blame(error)

    def stop(self) -> None:
        self.worker.shutdown(kill_workers=True)


class ProcessRunner(WatchingRunner):
    """Calls the function in local processes. Each is a pool of its own, so a crash ends no other run."""

    def __init__(self, simulator: FunctionSimulator, workers: int) -> None:
        super().__init__(simulator.folder)
        self.simulator, self.variables = simulator, thread_limits(workers)
        self.idle: list[Any] = []
        try:
            loky.backend.reduction.dumps(simulator.simulate)
        except Exception as error:
            raise InputError(
                f"The function cannot be sent to another process: {error}. Open files and connections "
                "inside it, or use one worker, or executor=ThreadPoolExecutor()."
            ) from error

    def launch(self, run_id: int, inputs: Mapping[str, object]) -> tuple[Watch, None]:
        task = self.simulator.task(run_id, inputs)
        worker = self.idle.pop() if self.idle else loky.ProcessPoolExecutor(1, timeout=IDLE_SECONDS, env=self.variables)
        return _WorkerWatch(_submit(self, worker, task), None, worker, self.idle), None

    def close(self) -> None:
        super().close()
        while self.idle:
            self.idle.pop().shutdown(kill_workers=True)


def _submit(runner: WatchingRunner, executor: Executor, task: Callable[[], Outcome]) -> Future[Outcome]:
    # The wrapper takes lambdas and a notebook's functions through any executor's plain pickle.
    future: Future[Outcome] = executor.submit(loky.wrap_non_picklable_objects(task, keep_wrapper=False))
    future.add_done_callback(lambda _: runner.news.set())
    return future


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("Dask is not installed. In sondage's folder, run: pip install '.[cluster]'") from None
    try:
        return Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise SondageError(f"No Dask scheduler answers at {address!r}: {error}") from error
