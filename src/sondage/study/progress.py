"""Showing a driver's progress on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal

from sondage.study.fidelities import amount
from sondage.study.ledger import Run


def in_words(run: Run) -> str:
    """One run's state on one line."""
    values = ", ".join(f"{name} = {value:.6g}" for name, value in run.outputs.items() if run.status == "done")
    lines = run.reason.splitlines()
    reason = " … ".join([*lines[:1], *lines[1:][-1:]])
    title = f"Run {run.id} ({run.fidelity})" if run.fidelity else f"Run {run.id}"
    return printable(": ".join(filter(None, [f"{title} {run.status}", "; ".join(filter(None, [values, reason]))])))


def printable(text: str) -> str:
    """A program's words, without the codes that would steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


class Progress:
    """Shows nothing."""

    def count(self, ended: Decimal, going: int) -> None:
        """How much of the budget has ended, and how many runs are under way."""

    def say(self, text: str, is_routine: bool = False) -> None:
        """A line about one run."""


class _Lines(Progress):
    """For a log file, where a bar would be noise."""

    def __init__(self, budget: str) -> None:
        self.budget, self.ended = budget, "0"

    def count(self, ended: Decimal, going: int) -> None:
        self.ended = amount(ended)

    def say(self, text: str, is_routine: bool = False) -> None:
        print(f"[{self.ended}/{self.budget}] {text}", file=sys.stderr, flush=True)


class _Bar(Progress):
    def __init__(self, budget: Decimal, words: str) -> None:
        from rich import progress
        from rich.console import Console
        from rich.table import Column

        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self.bar = progress.Progress(
            progress.BarColumn(20),
            progress.TextColumn("{task.completed:.10g}/" + words),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[going]} going"),
            progress.TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)),
            expand=True,
            console=self.console,
            refresh_per_second=2,
            redirect_stdout=sys.stdout.isatty(),
        )
        self.task = self.bar.add_task("", total=float(budget), going=0)

    def count(self, ended: Decimal, going: int) -> None:
        self.bar.update(self.task, completed=float(ended), going=going)

    def say(self, text: str, is_routine: bool = False) -> None:
        if is_routine:
            self.bar.update(self.task, description=text)
        else:
            self.console.print(text)


@contextmanager
def showing(budget: Decimal, in_seconds: bool, wanted: bool) -> Iterator[Progress]:
    words = amount(budget) + " s" * in_seconds
    if not wanted:
        yield Progress()
    elif sys.stderr.isatty() or "ipykernel" in sys.modules:
        bar = _Bar(budget, words)
        with bar.bar:
            yield bar
    else:
        yield _Lines(words)
