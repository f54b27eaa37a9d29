"""The process that sees one run of a program through, whether or not its driver lives.

It runs as `python -m sondage.simulators.supervisor ATTEMPT` in the run's folder, and uses relative
paths only, so the study may be moved under it.
"""

import math
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from sondage.simulators import processes
from sondage.simulators.folder import RunFolder
from sondage.simulators.outcome import Outcome, failure, fault, from_exit_code
from sondage.simulators.reading import STDERR, STDOUT, last_lines, read_outputs, tail, with_last_words

LOG = "supervisor.log"
_TICK_SECONDS = 0.2
_LEAST_FREE_BYTES = 2**20
_DISK_IS_FULL = "No space left on device|Disk quota exceeded|not enough space on the disk"


def command(attempt: str, python: str | None = None) -> list[str]:
    # -P keeps a case file named random.py, say, from standing in for Python's own.
    return [python or sys.executable, "-P", "-m", "sondage.simulators.supervisor", attempt]


def spawn(folder: RunFolder, attempt: str, variables: Mapping[str, str] = {}) -> subprocess.Popen[bytes]:
    with (folder.records / LOG).open("ab") as log:
        return processes.detach(command(attempt), folder.path, log, log, variables)


def run_to_end(folder: RunFolder, attempt: str) -> Outcome:
    if not folder.attempt:
        return fault(f"The worker on {processes.HOST} cannot see {folder.path}. Use a shared file system.")
    spawn(folder, attempt).wait()
    return folder.result() or lost(folder)


def lost(folder: RunFolder, what: str = "The run's process ended") -> Outcome:
    """The fault for an attempt that has gone and left no result."""
    return fault(f"{what} without a result.\n{last_lines(folder.records / LOG)}".strip())


class _Supervisor:
    def __init__(self, folder: RunFolder, attempt: str) -> None:
        self.folder = folder
        self.attempt = attempt
        self.job = folder.read("job")
        self.rules = self.job["rules"]
        self.deadline = time.monotonic() + (self.rules["timeout"] or math.inf)
        self.signalled = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(self, "signalled", True))

    def run(self) -> Outcome:
        try:
            outcome = self._run_steps()
        except OSError as error:
            return fault(f"The command could not be run: {error}")
        is_fault = outcome.status == "failed" and self._is_machine_to_blame()
        return fault(outcome.reason) if is_fault else outcome

    def _run_steps(self) -> Outcome:
        for words in self.job["steps"]:
            errors_from = _size(STDERR)
            if mishap := self._run_step(words):
                return with_last_words(mishap, self.folder.path, errors_from)
        self.folder.write("completed", True)
        return read_outputs(self.folder.path, self.rules)

    def _run_step(self, words: list[str]) -> Outcome | None:
        program = os.path.abspath(words[0]) if os.path.isfile(words[0]) else shutil.which(words[0])
        if program is None:
            return fault(f"The program {words[0]!r} was not found on {processes.HOST}.")
        environment = os.environ | {processes.ATTEMPT_VARIABLE: self.attempt, "PWD": os.getcwd()}
        with open(STDOUT, "ab") as out, open(STDERR, "ab") as errors:
            child = subprocess.Popen(
                [program, *words[1:]], stdin=subprocess.DEVNULL, stdout=out, stderr=errors, env=environment
            )
        while True:
            with suppress(subprocess.TimeoutExpired):
                child.wait(_TICK_SECONDS)
            is_running = child.returncode is None
            if reason := self._reason_to_end(words[0], is_running):
                processes.end_attempt(self.attempt, *([child.pid] if is_running else []))
                return reason
            if not is_running:
                return from_exit_code(words[0], child.returncode) if child.returncode else None

    def _reason_to_end(self, program: str, is_running: bool) -> Outcome | None:
        # Even after a clean exit: a solver that is told to stop may print its last iterate and exit 0.
        if self.signalled or self.folder.has("stop"):
            return fault("The run was stopped from outside.")
        if _size(STDOUT) + _size(STDERR) > self.rules["max_bytes"]:
            return failure(f"{program} printed more than the limit of {self.rules['max_bytes']:,} bytes.")
        if is_running and time.monotonic() > self.deadline:
            return failure(f"{program} was ended at the time-out of {self.rules['timeout']:g} s.")
        return None

    def _is_machine_to_blame(self) -> bool:
        said = tail(Path(STDERR)) + tail(Path(STDOUT))
        signs = filter(None, [_DISK_IS_FULL, self.rules["retry_on"]])
        is_full = shutil.disk_usage(".").free < _LEAST_FREE_BYTES
        return is_full or any(re.search(sign, said, re.MULTILINE) for sign in signs)


def _size(file: str) -> int:
    return os.path.getsize(file) if os.path.exists(file) else 0


if __name__ == "__main__":
    here = RunFolder(Path())
    here.perform(sys.argv[1], lambda: _Supervisor(here, sys.argv[1]).run())
