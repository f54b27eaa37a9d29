"""What all runners share: a table of attempts, each watched until it ends."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from sondage.simulators.folder import RunFolder
from sondage.simulators.outcome import Outcome, fault
from sondage.simulators.supervisor import lost


class Watch(Protocol):
    def poll(self) -> Outcome | None:
        """The outcome, once there is one."""

    def stop(self) -> None:
        """End the attempt, as far as it can be ended."""


@dataclass
class Ended:
    outcome: Outcome

    def poll(self) -> Outcome:
        return self.outcome

    def stop(self) -> None:
        """There is nothing left to stop."""


@dataclass
class FolderWatch:
    """An attempt known only by its folder."""

    folder: RunFolder

    def is_going(self) -> bool:
        return self.folder.is_busy()

    def poll(self) -> Outcome | None:
        if self.is_going():
            return None
        if outcome := self.folder.result():
            return outcome
        self.stop()  # Its programs may have outlived it.
        return lost(self.folder)

    def stop(self) -> None:
        self.folder.stop()


class WatchingRunner(ABC):
    """A `Runner`, given a way to launch an attempt."""

    pause = 0.05

    def __init__(self, study: Path | None) -> None:
        self.study = study
        self.watches: dict[int, Watch] = {}
        self.news = threading.Event()

    @abstractmethod
    def launch(self, run_id: int, inputs: Mapping[str, object]) -> tuple[Watch, str | None]:
        """Begin an attempt, and return its watch and its handle."""

    def resume(self, folder: RunFolder) -> Watch | None:
        """A watch for an earlier driver's attempt, if that is going or has a result."""
        is_going = folder.is_busy() and not folder.has("stop")
        return FolderWatch(folder) if is_going or folder.result() else None

    def look(self) -> list[tuple[int, Outcome]]:
        return [(run_id, outcome) for run_id, watch in self.watches.items() if (outcome := watch.poll())]

    def start(self, run_id: int, inputs: Mapping[str, object]) -> str | None:
        self.cancel(run_id)
        try:
            self.watches[run_id], handle = self.launch(run_id, inputs)
        except (OSError, RuntimeError) as error:  # A broken or closed executor raises RuntimeError.
            self.watches[run_id], handle = Ended(fault(f"The run could not be started: {error}")), None
        return handle

    def adopt(self, run_id: int, inputs: Mapping[str, object]) -> bool:
        if self.study is not None and run_id not in self.watches:
            folder = RunFolder.of(self.study, run_id)
            if folder.is_for(inputs) and (watch := self.resume(folder)):
                self.watches[run_id] = watch
        return run_id in self.watches

    def wait(self, timeout: float | None = None) -> list[tuple[int, Outcome]]:
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            self.news.clear()
            ended = self.look()
            for run_id, _ in ended:
                del self.watches[run_id]
            left = deadline - time.monotonic()
            if ended or not self.watches or left <= 0:
                return ended
            self.news.wait(min(self.pause, left))

    def cancel(self, run_id: int) -> None:
        if watch := self.watches.pop(run_id, None):
            watch.stop()

    def close(self) -> None:
        # All at once, because each program is given a moment to end by itself.
        with ThreadPoolExecutor(64) as threads:
            list(threads.map(self.cancel, list(self.watches)))
