"""Showing a driver's progress on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from decimal import Decimal
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from sondage.errors import InputError
from sondage.names import printable
from sondage.study.fidelities import amount
from sondage.study.ledger import Run

if TYPE_CHECKING:
    from sondage.study.core import Core

# Working out the answer, only to show it, takes no more than this share of the time.
LOOKING_SHARE = 0.05
LONGEST_ANSWER = 300


def in_words(run: Run) -> str:
    """One run's state on one line."""
    values = ", ".join(f"{name} = {value:.6g}" for name, value in run.outputs.items() if run.status == "done")
    lines = run.reason.splitlines()
    reason = " … ".join([*lines[:1], *lines[1:][-1:]])
    title = f"Run {run.id} ({run.fidelity})" if run.fidelity else f"Run {run.id}"
    return printable(": ".join(filter(None, [f"{title} {run.status}", "; ".join(filter(None, [values, reason]))])))


class Progress:
    """Shows nothing."""

    def count(self, ended: Decimal, going: int, failed: int) -> None:
        """How much of the budget has ended, how many runs are under way, and how many have failed or been lost."""

    def say(self, text: str, is_routine: bool = False) -> None:
        """A line about one run."""

    def look(self, core: "Core") -> None:
        """A chance to show the answer so far, while the workers are busy."""


class _Shown(Progress):
    seconds_between_answers = 60.0

    def __init__(self, budget: Decimal, unit: str) -> None:
        self.budget, self.unit = budget, unit
        self.ended, self.going, self.failed = Decimal(0), 0, 0
        self.began = self.changed = time.monotonic()
        self.resumed_at: Decimal | None = None
        self.answer_due, self.answered_at = self.began + self.seconds_between_answers, -1

    def count(self, ended: Decimal, going: int, failed: int) -> None:
        if self.resumed_at is None:
            self.resumed_at = ended
        elif ended != self.ended:
            self.changed = time.monotonic()
        self.ended, self.going, self.failed = ended, going, failed

    def state(self) -> str:
        """The time left is that for the rest of the budget, at this driver's pace so far."""
        words = f"{self.going} running, {self.failed} failed"
        if self.resumed_at is None or not self.resumed_at < self.ended < self.budget:
            return words
        left = (self.changed - self.began) * float((self.budget - self.ended) / (self.ended - self.resumed_at))
        left = min(max(left - (time.monotonic() - self.changed), 1), 1e9)
        return f"{words}, about {timedelta(seconds=round(left))} left"

    def look(self, core: "Core") -> None:
        if (start := time.monotonic()) < self.answer_due:
            return
        with core.journal.reading() as ledger:
            if not (core.is_fitted(ledger) and ledger.outputs) or ledger.revision == self.answered_at:
                return
            self.answered_at = ledger.revision
        with suppress(InputError):  # There is no answer yet.
            lines = [line for line in core.view().answer.sentences()[:2] if "\n" not in line]
            cut = (line if len(line) <= LONGEST_ANSWER else f"{line[:LONGEST_ANSWER]}…" for line in lines)
            self.show_answer(printable(" ".join(cut)))
        self.answer_due = start + max((time.monotonic() - start) / LOOKING_SHARE, self.seconds_between_answers)

    def show_answer(self, words: str) -> None:
        print(f"So far ({self.state()}): {words}", file=sys.stderr, flush=True)


class _Lines(_Shown):
    """For a log file, where a bar would be noise, or a notebook that has no widgets to draw one."""

    def say(self, text: str, is_routine: bool = False) -> None:
        print(f"[{amount(self.ended)}/{amount(self.budget)}{self.unit}] {text}", file=sys.stderr, flush=True)


class _Bar(_Shown):
    seconds_between_answers = 1.0

    def __init__(self, budget: Decimal, unit: str) -> None:
        from rich.console import Console
        from rich.live import Live

        super().__init__(budget, unit)
        self.latest = self.answer = ""
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self.live = Live(
            console=self.console, refresh_per_second=2, redirect_stdout=sys.stdout.isatty(), get_renderable=self._drawn
        )

    def _drawn(self) -> Any:
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        first, elapsed = Table.grid(padding=(0, 1)), timedelta(seconds=round(time.monotonic() - self.began))
        words = f"{amount(self.ended)}/{amount(self.budget)}{self.unit} in {elapsed}; {self.state()}"
        first.add_row(ProgressBar(float(self.budget), float(self.ended), 20), Text(words))
        lines = [Text(self.latest, no_wrap=True, overflow="ellipsis"), Text(self.answer)]
        return Group(first, *filter(None, lines))

    def say(self, text: str, is_routine: bool = False) -> None:
        if is_routine:
            self.latest = text
        else:
            self.console.print(text)

    def show_answer(self, words: str) -> None:
        self.answer = f"So far: {words}"


@contextmanager
def showing(budget: Decimal, in_seconds: bool, wanted: bool) -> Iterator[Progress]:
    unit = " s" * in_seconds
    if not wanted:
        yield Progress()
    elif sys.stderr.isatty() or ("ipykernel" in sys.modules and find_spec("ipywidgets")):
        bar = _Bar(budget, unit)
        with bar.live:
            try:
                yield bar
            finally:
                bar.answer = ""  # It is older than the last runs, and would stay on the screen.
    else:
        yield _Lines(budget, unit)
