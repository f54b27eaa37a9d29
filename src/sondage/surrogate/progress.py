"""A bar on standard error for fits that take long, if a person is watching."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sondage.gp.approximate.progress import listener

QUIET_SECONDS = 1.0


class Bar:
    """It appears once the work has gone on for a while, and leaves nothing behind."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack, self.due = stack, time.monotonic() + QUIET_SECONDS
        self.display: Any = None

    def __call__(self, stage: str, share: float) -> None:
        if time.monotonic() < self.due:
            return
        if self.display is None:
            from rich import progress
            from rich.console import Console

            columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn()
            display = progress.Progress(
                *columns,
                progress.TimeElapsedColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self.display = self.stack.enter_context(display)
            display.add_task(stage, total=1)
        self.display.update(self.display.task_ids[0], description=stage, completed=share)


@contextmanager
def showing_progress() -> Iterator[None]:
    with ExitStack() as stack:
        if sys.stderr is not None and sys.stderr.isatty() and listener.get(None) is None:
            stack.callback(listener.reset, listener.set(Bar(stack)))
        yield
