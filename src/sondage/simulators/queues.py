"""Running a program through a batch queue, one job per run."""

import logging
import math
import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from sondage.errors import InputError
from sondage.names import unknown
from sondage.simulators import processes, supervisor
from sondage.simulators.command import CommandSimulator
from sondage.simulators.folder import RunFolder
from sondage.simulators.outcome import Outcome, fault
from sondage.simulators.reading import last_lines, tail
from sondage.simulators.settings import QueueSettings
from sondage.simulators.templates import fill, placeholders
from sondage.simulators.watching import Ended, Watch, WatchingRunner

COMMAND_SECONDS = 120
_SLURM = {
    "submit": [
        *("sbatch", "--parsable", "--no-requeue", "--job-name={{name}}", "--chdir={{folder}}"),
        *(f"--output=.sondage/{supervisor.LOG}", "--open-mode=append"),
    ],
    "status": ["squeue", "--me", "--all", "--noheader", "--format=%i"],
    "cancel": ["scancel"],
}
_PLACEHOLDERS = {"submit": ["script", "folder", "name"], "status": [], "cancel": ["job"]}
_log = logging.getLogger("sondage")


@dataclass
class _JobWatch:
    runner: "QueueRunner"
    folder: RunFolder
    job: str
    is_lost: bool = False

    def poll(self) -> Outcome | None:
        outcome = self.folder.result()
        if outcome is None and self.is_lost:
            return supervisor.lost(self.folder, f"Job {self.job} left the queue")
        return outcome

    def compare(self, listed: str) -> None:
        """Note whether the queue lists the job. It is lost after two more polls with no sign of life."""
        is_listed = re.search(rf"^\s*{re.escape(self.job)}(?!\w)", listed, re.MULTILINE)
        since = self.folder.read("missing")  # On disk, for a driver that looks once and leaves.
        with suppress(OSError):
            if is_listed or self.folder.is_busy():
                if since:
                    self.folder.write("missing", None)
            elif since:
                self.is_lost = time.time() - since >= 2 * self.runner.queue.poll
            else:
                self.folder.write("missing", time.time())

    def stop(self) -> None:
        self.folder.stop()
        self.runner.ask("cancel", job=self.job)


class QueueRunner(WatchingRunner):
    def __init__(self, simulator: CommandSimulator, queue: QueueSettings) -> None:
        super().__init__(simulator.folder)
        self.simulator = simulator
        self.queue = queue
        self.pause = min(queue.poll, 1.0)
        self.asked_at = -math.inf
        self.commands = {action: self._command(action) for action in _PLACEHOLDERS}

    def _command(self, action: str) -> list[str]:
        program, *words = getattr(self.queue, action) or _SLURM[action]
        found = shutil.which(self.simulator.folder / program if os.path.dirname(program) else program)
        if not found:
            raise InputError(
                f"The queue's {action} program {program!r} was not found, or is not executable. "
                "Run sondage where jobs are submitted, or correct [simulator.queue]."
            )
        words += self.queue.options if action == "submit" else []
        known = _PLACEHOLDERS[action]
        used = placeholders("\n".join(words), known)
        if strangers := used.difference(known):
            raise unknown(min(strangers), known, f"placeholder in the queue's {action} command:")
        return [os.fspath(found), *words, *("{{" + name + "}}" for name in known[:1] if name not in used)]

    def _words(self, action: str, **values: object) -> list[str]:
        return [fill(word, values) for word in self.commands[action]]

    def ask(self, action: str, **values: object) -> str | None:
        """What a queue command printed, or None if it failed."""
        try:
            answer = subprocess.run(
                self._words(action, **values),
                cwd=self.study,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=COMMAND_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            complaint = str(error)
        else:
            if not answer.returncode:
                return answer.stdout
            complaint = answer.stderr.strip() or f"exit code {answer.returncode}"
        _log.warning("The queue's %s command failed: %s", action, complaint)
        return None

    def launch(self, run_id: int, inputs: Mapping[str, object]) -> tuple[Watch, str | None]:
        folder, attempt = self.simulator.prepare(run_id, inputs)
        script = folder.records / "job.sh"
        start = shlex.join(supervisor.command(attempt, self.queue.python))
        text = f"#!/bin/sh\ncd {shlex.quote(str(folder.path))} && exec {start} 2>>.sondage/{supervisor.LOG}\n"
        script.write_bytes(os.fsencode(text))
        script.chmod(script.stat().st_mode | 0o100)
        words = self._words("submit", script=script, folder=folder.path, name=f"sondage-{folder.path.name}")
        # The job's id goes straight to the folder, where it arrives even if the driver dies meanwhile.
        answer, complaint = folder.records / "submit.out", folder.records / "submit.err"
        with answer.open("wb") as out, complaint.open("wb") as errors:
            submission = processes.detach(words, self.simulator.folder, out, errors)
        try:
            submission.wait(COMMAND_SECONDS)
        except subprocess.TimeoutExpired:
            submission.kill()
        if submission.wait() == 0 and (job := self._job(folder)):
            return _JobWatch(self, folder, job), job
        folder.stop()
        said = last_lines(complaint) or last_lines(answer)
        return Ended(fault(f"The queue's submit command gave no job id.\n{said}".strip())), None

    def _job(self, folder: RunFolder) -> str | None:
        pattern = self.queue.job_pattern or (r"(\d+)" if self.queue.submit else r"^(\d+)(?:;\S+)?$")
        found = re.search(pattern, tail(folder.records / "submit.out"), re.MULTILINE)
        return found[1] if found else None

    def resume(self, folder: RunFolder) -> Watch | None:
        job = self._job(folder)
        return _JobWatch(self, folder, job) if job and not folder.has("stop") else super().resume(folder)

    def withdraw(self, folders: Iterable[RunFolder]) -> None:
        """Take an earlier driver's unfinished jobs out of the queue."""
        for folder in folders:
            if not folder.result() and (watch := self.resume(folder)):
                watch.stop()

    def look(self) -> list[tuple[int, Outcome]]:
        jobs = [watch for watch in self.watches.values() if isinstance(watch, _JobWatch)]
        if jobs and time.monotonic() - self.asked_at >= self.queue.poll:
            listed = self.ask("status")
            self.asked_at = time.monotonic()
            if listed is not None:  # A queue that does not answer says nothing about its jobs.
                for job in jobs:
                    job.compare(listed)
        return super().look()

    def close(self) -> None:
        self.watches = {run_id: w for run_id, w in self.watches.items() if not isinstance(w, _JobWatch)}
        super().close()
