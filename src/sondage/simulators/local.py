"""Running a program on this machine."""

import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from sondage.simulators import supervisor
from sondage.simulators.command import CommandSimulator
from sondage.simulators.processes import HOST, identity, thread_limits
from sondage.simulators.watching import FolderWatch, Watch, WatchingRunner


@dataclass
class _ChildWatch(FolderWatch):
    child: subprocess.Popen[bytes]

    def is_going(self) -> bool:
        return self.child.poll() is None


class LocalRunner(WatchingRunner):
    def __init__(self, simulator: CommandSimulator, workers: int) -> None:
        super().__init__(simulator.folder)
        self.simulator, self.variables = simulator, thread_limits(workers)

    def launch(self, run_id: int, inputs: Mapping[str, object]) -> tuple[Watch, str]:
        folder, attempt = self.simulator.prepare(run_id, inputs)
        child = supervisor.spawn(folder, attempt, self.variables)
        # Or a driver that comes while the supervisor is still loading would start the run again.
        with suppress(OSError):
            folder.write("spawned", identity(child.pid))
        return _ChildWatch(folder, child), f"{HOST}:{child.pid}"
