"""A run's folder, and the records in it through which a run and its driver speak.

The records are JSON files in `.sondage/`: "job" (what to do), "spawned" (who is about to do it), "claim" (who is
doing it), "stop" and "result". None of them holds the folder's path, so a study can be moved.
"""

import hashlib
import itertools
import json
import os
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from sondage.files import replace_file
from sondage.simulators import processes
from sondage.simulators.fields import fields_in
from sondage.simulators.outcome import Outcome, fault

RUNS = "runs"
HEARTBEAT_SECONDS = 10
# Long enough for a network file system's cache, and for clocks that disagree a little.
SILENCE_SECONDS = 180


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def of(cls, study: Path, run_id: int) -> Self:
        return cls(study / RUNS / f"{run_id:04d}")

    @property
    def records(self) -> Path:
        return self.path / ".sondage"

    def _file(self, name: str) -> Path:
        return self.records / f"{name}.json"

    def has(self, name: str) -> bool:
        return self._file(name).exists()

    def read(self, name: str) -> Any:
        """A record, or None where there is no whole one."""
        try:
            return json.loads(self._file(name).read_bytes())
        except (OSError, ValueError):
            return None

    def write(self, name: str, record: object) -> None:
        """Write a record so that it is whole or absent, even after a power cut."""
        replace_file(self._file(name), json.dumps(record, indent=1).encode())

    def begin(self, inputs: Mapping[str, object], **details: object) -> str:
        """Make the folder afresh for a new attempt, and return that attempt's token."""
        if self.path.exists():
            # Renamed, not emptied: the logs survive, and a straggler cannot write among the new files.
            self.stop()
            spare = (self.path.with_suffix(f".{number}") for number in itertools.count(1))
            self.path.rename(next(path for path in spare if not path.exists()))
        self.records.mkdir(parents=True)
        attempt = uuid.uuid4().hex
        self.write("job", {"attempt": attempt, "inputs": _as_json(inputs), **details})
        return attempt

    @property
    def attempt(self) -> str | None:
        job = self.read("job")
        return job["attempt"] if job else None

    def is_for(self, inputs: Mapping[str, object]) -> bool:
        job = self.read("job")
        return bool(job and job["inputs"] == _as_json(inputs))

    def result(self) -> Outcome | None:
        record = self.read("result")
        return Outcome(**record) if record else None

    def stop(self) -> None:
        """Ask the attempt to stop, on whichever machine it is, and end its programs on this one."""
        with suppress(OSError):
            self._file("stop").touch()
        if (attempt := self.attempt) and not self.has("result"):
            processes.end_attempt(attempt)

    def is_busy(self) -> bool:
        """Whether a live process is working on the attempt."""
        claim = self.read("claim") or self.read("spawned")
        if not claim:
            return False
        if claim["host"] == processes.HOST:
            return processes.is_alive(claim["pid"], claim["started"])
        try:
            return time.time() - self._file("claim").stat().st_mtime < SILENCE_SECONDS
        except OSError:
            return False

    def perform(self, attempt: str, work: Callable[[], Outcome]) -> Outcome:
        """Do the attempt's work and record its outcome, unless it was stopped, replaced or begun before."""
        if self.attempt != attempt or self.has("stop"):
            return fault("The run was stopped before it began.")
        try:
            self._file("begun").touch(exist_ok=False)
            self.write("claim", processes.identity())
        except FileExistsError:
            # Dask and some queues repeat lost work by themselves, which would read the first try's files.
            while self.is_busy():
                time.sleep(0.2)
            return self.result() or fault("The worker was lost in mid-run.")
        except OSError as error:
            return fault(f"The run's folder cannot be written: {error}")
        ended = threading.Event()
        threading.Thread(target=self._beat, args=[ended], daemon=True).start()
        try:
            outcome = timed(work)
            was_cut_short = self.has("stop") and outcome.status != "done"
            if self.attempt == attempt and not was_cut_short:
                with suppress(OSError):  # On a full disk the caller may still get the outcome home.
                    self.write("result", asdict(outcome))
            return outcome
        finally:
            ended.set()
            if self.attempt == attempt:
                self._file("claim").unlink(missing_ok=True)

    def _beat(self, ended: threading.Event) -> None:
        while not ended.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                os.utime(self._file("claim"))


def timed(work: Callable[[], Outcome]) -> Outcome:
    began = time.monotonic()
    return replace(work(), seconds=time.monotonic() - began)


def _as_json(inputs: Mapping[str, object]) -> Any:
    # A field is known by its leading digits: the last ones depend on the machine that decodes it.
    digests = {name: hashlib.sha256(x.astype("<f4").tobytes()).hexdigest() for name, x in fields_in(inputs).items()}
    return json.loads(json.dumps(dict(inputs) | digests, default=str))
