"""Starting processes that outlive their parent, recognising them again, and ending them."""

import os
import socket
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

HOST = socket.gethostname()
# Every program of an attempt inherits this, so it is found even after its parent has gone.
ATTEMPT_VARIABLE = "SONDAGE_ATTEMPT"
GRACE_SECONDS = 1.0
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


def thread_limits(workers: int) -> dict[str, str]:
    """Variables that give each of so many local workers its share of the cores, unless the user has set any."""
    from loky import cpu_count

    if workers == 1 or any(name in os.environ for name in _THREAD_VARIABLES):
        return {}
    return dict.fromkeys(_THREAD_VARIABLES, str(max(cpu_count() // workers, 1)))


def detach(
    words: list[str], cwd: Path, out: IO[bytes], errors: IO[bytes], variables: Mapping[str, str] = {}
) -> subprocess.Popen[bytes]:
    """Start a process beyond the reach of the terminal's Ctrl-C, on POSIX and on Windows."""
    return subprocess.Popen(
        words,
        cwd=cwd,
        env={**os.environ, **variables},
        stdin=subprocess.DEVNULL,
        stdout=out,
        stderr=errors,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def identity(pid: int | None = None) -> dict[str, object]:
    process = psutil.Process(pid)
    return {"host": HOST, "pid": process.pid, "started": process.create_time()}


def is_alive(pid: int, started: float) -> bool:
    """Whether that very process lives: ids are used again, and start times shift when the clock is set."""
    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def end_attempt(attempt: str, *roots: int) -> None:
    """End the attempt's programs on this machine, and the trees under `roots`.

    They are asked first, so that a solver can hand back its licence and `mpirun` can end its ranks.
    """
    asked = _programs(attempt, roots)
    if not asked:
        return
    for process in asked:
        with suppress(psutil.Error):
            process.terminate()
    psutil.wait_procs(asked, timeout=GRACE_SECONDS)
    for process in asked | _programs(attempt, ()):
        with suppress(psutil.Error):
            process.kill()


def _programs(attempt: str, roots: tuple[int, ...]) -> set[psutil.Process]:
    found = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if pid in roots or process.environ().get(ATTEMPT_VARIABLE) == attempt:
                found |= {process, *process.children(recursive=True)}
    return found
