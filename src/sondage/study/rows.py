"""The rows of a table of results, read as reports on runs."""

import math
import re
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from sondage import limits
from sondage.errors import InputError
from sondage.names import find, listing, naming
from sondage.simulators.templates import FIDELITY
from sondage.space import Choice
from sondage.space.columns import cells_of
from sondage.space.fields import arguments
from sondage.study.core import Core
from sondage.study.events import Event
from sondage.study.fidelities import are_timed, fidelity_named
from sondage.study.ledger import Ledger
from sondage.study.plan import REASON, SECONDS, STATUS
from sondage.study.reports import Report, events_for, run_time
from sondage.tables import labels, numbers
from sondage.tables.inputs import is_fidelity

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

    def __init__(
        self, frame: pd.DataFrame, core: Core, key: str | None, whole: bool, fidelity: str | None = None
    ) -> None:
        """With `whole`, every input must be given in every row. `fidelity` is that of all rows, or their column."""
        if len(frame) > limits.MAX_RUNS:
            raise InputError(f"The table has {len(frame):,} rows; the limit for a study is {limits.MAX_RUNS:,} runs.")
        with core.journal.reading() as ledger:
            space, outputs = core.plan(ledger).space, core.output_names(ledger)
            fidelities = core.fidelities(ledger)
        self.space, self._frame, self._used = space, frame, set[str]()
        self._noun = frame.index.name or "row"
        results = {name: column for name in outputs if (column := self._column(name))}
        if not results:
            raise InputError(f"The table has no column {outputs[0]!r}, only {listing(frame.columns)}. Rename one.")
        settings = {name: column for name in space.names if (column := self._column(name))}
        self._fields = {name: titles for name, f in space.fields.items() if (titles := f.titles(name, frame.columns))}
        self._used.update(*self._fields.values())
        status, reason, keys = (self._texts(name) for name in (STATUS, REASON, key))
        counts = [not _SET_ASIDE.fullmatch(word) for word in status]
        self.tally = Tally(set_aside=counts.count(False))
        kept = frame.loc[np.array(counts, bool)]
        levels = self._fidelities(kept, fidelities, fidelity, whole)
        times = self._seconds(kept, are_timed(fidelities))
        self.tally.ignored_columns = [name for name in frame.columns if name not in self._used]
        words = [[text for text, is_kept in zip(t, counts, strict=True) if is_kept] for t in (status, reason, keys)]
        points = self._points(kept, settings, whole)
        readings = _readings(kept, results)
        reports = [
            replace(_report(values, word, why), inputs=point, fidelity=level, seconds=seconds)
            for point, level, seconds, values, word, why in zip(
                points, levels, times, readings, *words[:2], strict=True
            )
        ]
        self.rows = [
            Row(f"{self._noun} {label}", report, name if key else None)
            for label, report, name in zip(kept.index, reports, words[2], strict=True)
        ]

    def _column(self, name: str) -> str | None:
        if column := find(name, [column for column in self._frame.columns if column not in self._used]):
            self._used.add(column)
        return column

    def _texts(self, name: str | None) -> list[str]:
        column = name and (self._column(name) or find(name, self._frame.columns))
        return labels(self._frame, column) if column else [""] * len(self._frame)

    def _fidelities(self, frame: pd.DataFrame, known: Collection[str], given: str | None, whole: bool) -> list[Any]:
        is_column = given is not None and known and not find(given, known) and find(given, frame.columns)
        default = None if given is None or is_column else fidelity_named(given, known)
        column = next((name for name in frame.columns if is_fidelity(name) and name not in self._used), None)
        if not known:
            if column and len(found := dict.fromkeys(filter(None, labels(frame, column)))) > 1:
                raise InputError(
                    f"Column {column!r} has {listing(found)}, but the study has no fidelities, so those runs would be "
                    "mixed. List the fidelities where the study is defined, or keep only the rows of one."
                )
            return [None] * len(frame)
        column = self._column(given if given and is_column else column or FIDELITY)
        if whole and not (column or default):
            raise InputError(
                f"The table has no column {FIDELITY!r}. Add one that holds {listing(known)}; or with --fidelity "
                "(fidelity=), name the column that does, or the fidelity of all the rows."
            )
        levels = []
        for label, text in zip(frame.index, labels(frame, column) if column else [""] * len(frame), strict=True):
            with self._placing(label):
                levels.append(fidelity_named(text, known) if text else default)
                if whole and levels[-1] is None:
                    raise InputError(f"The fidelity is blank. Fill in one of {listing(known)}.")
                if default not in (None, levels[-1]):
                    raise InputError(
                        f"The fidelity is {text!r}, but {default!r} is given for all rows. Leave that out."
                    )
        return levels

    def _seconds(self, frame: pd.DataFrame, are_wanted: bool) -> list[float | None]:
        if not (column := are_wanted and self._column(SECONDS)):
            return [None] * len(frame)
        times = []
        for label, seconds in zip(frame.index, numbers(frame, column).tolist(), strict=True):
            with self._placing(label):
                times.append(None if math.isnan(seconds) else run_time(seconds))
        return times

    def _placing(self, label: object) -> AbstractContextManager[None]:
        return naming(f"{str(self._noun).capitalize()} {label}")

    def _points(self, frame: pd.DataFrame, columns: dict[str, str], whole: bool) -> list[Any]:
        given = {*columns, *(name for field in self._fields for name in self.space.fields[field].names)}
        if whole and (missing := arguments({name: x for name, x in self.space.inputs.items() if name not in given})):
            raise InputError(
                f"The table has no column {listing(map(repr, missing))}, only {listing(frame.columns)}. "
                "Give every input."
            )
        values = {
            name: frame[column].to_numpy() if isinstance(self.space.inputs[name], Choice) else numbers(frame, column)
            for name, column in columns.items()
        }
        values |= {name: field_cells(frame, titles) for name, titles in self._fields.items()}
        if whole:
            return self.space.records(pd.DataFrame(values, frame.index)) if len(frame) else []
        cells = {name: column.tolist() for name, column in values.items()}
        return [{name: c[i] for name, c in cells.items() if not np.all(pd.isna(c[i]))} for i in range(len(frame))]


def field_cells(frame: pd.DataFrame, titles: Sequence[str]) -> Any:
    """A field in each cell, from its own column or from one for each of its values."""
    if len(titles) == 1:
        return frame[titles[0]].to_numpy()
    return cells_of(np.column_stack([numbers(frame, title) for title in titles]))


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
