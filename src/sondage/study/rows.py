"""The rows of a table of results, read as reports on runs."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from sondage import limits
from sondage.errors import InputError
from sondage.names import find, listing
from sondage.space import Choice
from sondage.study.core import Core
from sondage.study.events import Event
from sondage.study.ledger import Ledger
from sondage.study.plan import REASON, STATUS
from sondage.study.reports import Report, events_for
from sondage.tables import numbers

_FAILED = re.compile(r"fail(ed|ure)?|error|crash(ed)?|diverged|not converged|time[ d-]*out|aborted", re.IGNORECASE)
_SET_ASIDE = re.compile(r"cancell?ed|withdrawn|dropped|lost", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    place: str
    report: Report
    key: str | None


@dataclass
class Tally:
    """What became of a table's rows. The lists hold run ids."""

    added: list[int] = field(default_factory=list)
    updated: list[int] = field(default_factory=list)
    unchanged: list[int] = field(default_factory=list)
    blank: list[int] = field(default_factory=list)
    set_aside: int = 0  # rows whose status says that they do not count
    ignored_columns: list[str] = field(default_factory=list)


class Table:
    """A table's rows as reports. Everything is checked here, before anything is recorded."""

    def __init__(self, frame: pd.DataFrame, core: Core, key: str | None, whole: bool) -> None:
        """With `whole`, every input must be given in every row."""
        if len(frame) > limits.MAX_RUNS:
            raise InputError(f"The table has {len(frame):,} rows; the limit for a study is {limits.MAX_RUNS:,} runs.")
        with core.journal.reading() as ledger:
            space, outputs = core.plan(ledger).region.space, core.output_names(ledger)
        self.space, self._frame, self._used = space, frame, set[str]()
        self._noun = frame.index.name or "row"
        results = {name: column for name in outputs if (column := self._column(name))}
        if not results:
            raise InputError(f"The table has no column {outputs[0]!r}, only {listing(frame.columns)}. Rename one.")
        settings = {name: column for name in space.names if (column := self._column(name))}
        status, reason, keys = (self._texts(name) for name in (STATUS, REASON, key))
        counts = [not _SET_ASIDE.fullmatch(word) for word in status]
        self.tally = Tally(set_aside=counts.count(False))
        self.tally.ignored_columns = [name for name in frame.columns if name not in self._used]
        kept = frame.loc[np.array(counts, bool)]
        words = [[text for text, is_kept in zip(t, counts, strict=True) if is_kept] for t in (status, reason, keys)]
        points = self._points(kept, settings, whole)
        readings = _readings(kept, results)
        self.rows = [
            Row(f"{self._noun} {label}", replace(_report(values, word, why), inputs=point), name if key else None)
            for label, point, values, word, why, name in zip(kept.index, points, readings, *words, strict=True)
        ]

    def _column(self, name: str) -> str | None:
        if column := find(name, [column for column in self._frame.columns if column not in self._used]):
            self._used.add(column)
        return column

    def _texts(self, name: str | None) -> list[str]:
        column = name and (self._column(name) or find(name, self._frame.columns))
        return [_text(cell) for cell in self._frame[column]] if column else [""] * len(self._frame)

    def _points(self, frame: pd.DataFrame, columns: dict[str, str], whole: bool) -> list[Any]:
        if whole and (missing := [name for name in self.space.names if name not in columns]):
            raise InputError(
                f"The table has no column {listing(map(repr, missing))}, only {listing(frame.columns)}. "
                "Give every input."
            )
        values = {
            name: frame[column].to_numpy() if isinstance(self.space.inputs[name], Choice) else numbers(frame, column)
            for name, column in columns.items()
        }
        if whole:
            return self.space.records(pd.DataFrame(values, frame.index)) if len(frame) else []
        cells = {name: column.tolist() for name, column in values.items()}
        return [{name: c[i] for name, c in cells.items() if not pd.isna(c[i])} for i in range(len(frame))]


def _text(cell: Any) -> str:
    if pd.isna(cell):
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).strip()


def _readings(frame: pd.DataFrame, columns: dict[str, str]) -> list[dict[str, float | str]]:
    """Each row's numbers, with a word such as "failed" where one stands in a number's place."""
    rows: list[dict[str, float | str]] = [{} for _ in range(len(frame))]
    for name, column in columns.items():
        cells = frame[column]
        failed = [isinstance(cell, str) and bool(_FAILED.fullmatch(cell.strip())) for cell in cells]
        masked = frame.assign(**{column: cells.mask(np.array(failed))}) if any(failed) else frame
        for row, cell, has_failed, value in zip(rows, cells, failed, numbers(masked, column).tolist(), strict=True):
            if has_failed or not math.isnan(value):
                row[name] = value if math.isfinite(value) else f"{name} is given as {cell}"
    return rows


def _report(readings: dict[str, float | str], status: str, reason: str) -> Report:
    outputs = {name: value for name, value in readings.items() if isinstance(value, float)}
    if _FAILED.fullmatch(status) or (readings and not outputs):
        return Report(failure=reason or ("" if outputs else listing(readings.values())) or status)
    return Report(outputs, gaps="; ".join(value for value in readings.values() if isinstance(value, str)))


def refuse_repeats(rows: Sequence[Row], what: str) -> None:
    places: dict[object, str] = {}
    for row in rows:
        if not row.key:
            raise InputError(f"{row.place.capitalize()} has no {what}. Fill it in, or delete the row.")
        if (first := places.setdefault(row.key, row.place)) != row.place:
            raise InputError(f"The {what} {row.key!r} is in {first} and in {row.place}. Give each run one row.")


def updates(table: Table, row: Row, ledger: Ledger, run_id: object, correct: bool) -> list[Event]:
    """What a row says of a run that the study has, noted in the table's tally."""
    try:
        run = ledger.run(run_id)
        events = events_for(run, row.report, lambda: table.space, correct)
    except InputError as error:
        raise InputError(f"{row.place.capitalize()}: {error} Nothing from the table was recorded.") from None
    tally, is_open = table.tally, row.report.is_blank and run.status in ("pending", "blank")
    (tally.blank if is_open else tally.updated if events else tally.unchanged).append(run.id)
    return events
