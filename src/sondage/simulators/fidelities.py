"""A program at several fidelities, each with its own case and its own way of running."""

import math
import time
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, ExitStack
from itertools import combinations

from sondage.errors import InputError
from sondage.names import naming
from sondage.simulators.command import CommandSimulator
from sondage.simulators.outcome import Outcome
from sondage.simulators.runner import Runner, open_runner
from sondage.simulators.templates import FIDELITY
from sondage.simulators.watching import WatchingRunner

Programs = Mapping[str | None, CommandSimulator]  # by fidelity; a study without any has one, under None


def naming_fidelity(fidelity: str | None) -> AbstractContextManager[None]:
    return naming(fidelity and f"At the fidelity {fidelity!r}")


def check_all(
    simulators: Programs, inputs: Collection[str], fields: Mapping[str, int] | None = None, *, programs: bool = True
) -> None:
    for fidelity, simulator in simulators.items():
        with naming_fidelity(fidelity):
            simulator.check(inputs, fields, programs=programs)
    cases = {name: (s.fingerprint(), s.settings.outputs) for name, s in simulators.items() if len(simulators) > 1}
    for one, other in combinations(cases, 2):
        if cases[one] == cases[other]:
            raise InputError(
                f"The fidelities {one!r} and {other!r} would run the very same case. "
                "Give them different values, or a command or templates of their own."
            )


def open_runners(simulators: Programs, workers: int = 1, executor: object = None) -> Runner:
    """Where there are fidelities, the inputs of each run name its own."""
    if None in simulators:
        return open_runner(simulators[None], workers, executor)
    with ExitStack() as opened:
        runners = {}
        for fidelity, simulator in simulators.items():
            with naming_fidelity(fidelity):
                runners[str(fidelity)] = runner = open_runner(simulator, workers, executor)
            opened.callback(runner.close)
        return _FidelityRunner(runners, opened.pop_all())


class _FidelityRunner:
    def __init__(self, runners: Mapping[str, Runner], opened: ExitStack) -> None:
        self.runners, self.opened = runners, opened
        self.going: dict[int, Runner] = {}

    def _route(self, inputs: Mapping[str, object]) -> tuple[Runner, dict[str, object]]:
        own = dict(inputs)
        return self.runners[str(own.pop(FIDELITY))], own

    def start(self, run_id: int, inputs: Mapping[str, object]) -> str | None:
        self.cancel(run_id)
        self.going[run_id], own = self._route(inputs)
        return self.going[run_id].start(run_id, own)

    def adopt(self, run_id: int, inputs: Mapping[str, object]) -> bool:
        runner, own = self._route(inputs)
        if runner.adopt(run_id, own):
            self.going[run_id] = runner
        return run_id in self.going

    def wait(self, timeout: float | None = None) -> list[tuple[int, Outcome]]:
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            ended = [end for runner in self.runners.values() for end in runner.wait(0)]
            for run_id, _ in ended:
                del self.going[run_id]
            left = deadline - time.monotonic()
            if ended or not self.going or left <= 0:
                return ended
            time.sleep(min(left, *(getattr(runner, "pause", WatchingRunner.pause) for runner in self.going.values())))

    def cancel(self, run_id: int) -> None:
        if runner := self.going.pop(run_id, None):
            runner.cancel(run_id)

    def close(self) -> None:
        self.opened.close()
