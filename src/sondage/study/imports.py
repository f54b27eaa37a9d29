"""Tables of results, as rows to add or as a run sheet that was filled in."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from sondage import limits
from sondage.errors import InputError
from sondage.names import find, listing, match
from sondage.space import Choice, Space
from sondage.space.inputs import label_key
from sondage.study.core import Core
from sondage.study.events import Added, Ending, Event, Inputs
from sondage.study.ledger import Ledger, Run
from sondage.study.plan import ID, REASON, STATUS
from sondage.study.reports import Report, clashes, events_for
from sondage.tables import as_frame, numbers
from sondage.tables.reading import Source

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

    def __init__(self, frame: pd.DataFrame, space: Space, outputs: Sequence[str], key: str | None, whole: bool) -> None:
        """With `whole`, every input must be given in every row."""
        if len(frame) > limits.MAX_RUNS:
            raise InputError(f"The table has {len(frame):,} rows; the limit for a study is {limits.MAX_RUNS:,} runs.")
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
        kept = frame[counts]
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
        return [{name: v[i] for name, v in values.items() if not pd.isna(v[i])} for i in range(len(frame))]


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
                row[name] = value if math.isfinite(value) else f"{name} is {cell!r}"
    return rows


def _report(readings: dict[str, float | str], status: str, reason: str) -> Report:
    outputs = {name: value for name, value in readings.items() if isinstance(value, float)}
    if _FAILED.fullmatch(status) or (readings and not outputs):
        return Report(failure=reason or ("" if outputs else listing(readings.values())) or status)
    return Report(outputs)


def _refuse_repeats(rows: Sequence[Row], what: str) -> None:
    places: dict[object, str] = {}
    for row in rows:
        if not row.key:
            raise InputError(f"{row.place.capitalize()} has no {what}. Fill it in, or delete the row.")
        if (first := places.setdefault(row.key, row.place)) != row.place:
            raise InputError(f"The {what} {row.key!r} is in {first} and in {row.place}. Give each run one row.")


def _update(table: Table, row: Row, run: Callable[[], Run], correct: bool) -> list[Event]:
    try:
        events = events_for(run(), row.report, lambda: table.space, correct)
    except InputError as error:
        raise InputError(f"{row.place.capitalize()}: {error} Nothing from the table was recorded.") from None
    tally, is_blank = table.tally, not row.report.outputs and row.report.failure is None
    is_open = is_blank and run().status in ("pending", "blank")
    (tally.blank if is_open else tally.updated if events else tally.unchanged).append(run().id)
    return events


def sheet(frame: pd.DataFrame, space: Space, outputs: Sequence[str]) -> Table:
    if not find(ID, frame.columns):
        raise InputError(
            f"The table has no column {ID!r}, so it is no run sheet. For runs that sondage did not ask for, use add."
        )
    table = Table(frame, space, outputs, ID, whole=False)
    _refuse_repeats(table.rows, ID)
    return table


def sheet_events(table: Table, ledger: Ledger, correct: bool) -> list[Event]:
    def events(row: Row) -> list[Event]:
        number = label_key(row.key)
        run_id = int(number) if isinstance(number, float) and number.is_integer() else row.key
        return _update(table, row, lambda: ledger.run(run_id), correct)

    return [event for row in table.rows for event in events(row)]


def earlier_results(frame: pd.DataFrame, space: Space, outputs: Sequence[str], key: str | None) -> Table:
    table = Table(frame, space, outputs, key and match(key, frame.columns, "column"), whole=True)
    if key:
        _refuse_repeats(table.rows, key)
    return table


def _site(inputs: Any) -> frozenset[object]:
    # Fifteen digits is what a spreadsheet keeps.
    return frozenset((name, float(f"{v:.15g}") if isinstance(v, float) else v) for name, v in inputs.items())


def _is_as_imported(row: Row, run: Run) -> bool:
    """Then it says nothing new, whatever was done to the run since."""
    first, report = run.imported, row.report
    if first is None or (first.status == "failed") != (report.failure is not None):
        return False
    agrees = not clashes(first.inputs, report.inputs) and not clashes(first.outputs, report.outputs)
    return (
        agrees
        and report.outputs.keys() <= first.outputs.keys() | run.outputs.keys()
        and (report.outputs.keys() == first.outputs.keys() or not clashes(run.outputs, report.outputs))
    )


def _repeats(row: Row, run: Run) -> bool:
    if row.report.failure is not None:
        return run.status == "failed"
    return bool(run.outputs.keys() & row.report.outputs.keys()) and not clashes(run.outputs, row.report.outputs)


def _completes(row: Row, run: Run) -> bool:
    if row.report.failure is None and not row.report.outputs:
        return True
    return run.status in ("pending", "blank") or (run.status == "done" and _is_disjoint(row, run))


def _is_disjoint(row: Row, run: Run) -> bool:
    return row.report.failure is None and run.outputs.keys().isdisjoint(row.report.outputs)


def _pairs(rows: Sequence[Row], ledger: Ledger) -> dict[int, Run]:
    """The run that each row stands for, by position. A run stands for one row, so replicates stay apart."""
    runs = [run for run in ledger.runs.values() if run.status != "dropped"]
    keyed = {run.imported.key: run for run in runs if run.imported and run.imported.key}
    pairs = {i: keyed[row.key] for i, row in enumerate(rows) if row.key in keyed}
    by_site: dict[object, dict[int, Run]] = defaultdict(dict)
    for run in runs:
        if not (rows and rows[0].key and run.imported and run.imported.key):
            for inputs in [run.inputs, *([run.imported.inputs] if run.imported else [])]:
                by_site[_site(inputs)][run.id] = run
    sites, taken = [_site(row.report.inputs) for row in rows], set[int]()
    for fits in (_is_as_imported, _repeats, _completes):
        for i, row in enumerate(rows):
            there = (run for run in by_site.get(sites[i], {}).values() if run.id not in taken and fits(row, run))
            if i not in pairs and (found := next(there, None)):
                pairs[i] = found
                taken.add(found.id)
    return pairs


def import_events(table: Table, ledger: Ledger, correct: bool) -> list[Event]:
    pairs, events, tally = _pairs(table.rows, ledger), list[Event](), table.tally
    for i, row in enumerate(table.rows):
        if i not in pairs:
            tally.added.append(ledger.last_id + len(tally.added) + 1)
            events.append(_added(tally.added[-1], row))
            if not row.report.outputs and row.report.failure is None:
                tally.blank.append(tally.added[-1])
        elif _is_as_imported(row, pairs[i]):
            tally.unchanged.append(pairs[i].id)
        else:
            events += _update(table, row, lambda: pairs[i], correct)  # noqa: B023
    if len(ledger.runs) + len(tally.added) > limits.MAX_RUNS:
        raise InputError(f"With this table the study would pass its limit of {limits.MAX_RUNS:,} runs. Add fewer.")
    return events


def _added(run_id: int, row: Row) -> Added:
    report = row.report
    status: Ending = "failed" if report.failure is not None else "done" if report.outputs else "blank"
    inputs: Inputs = dict(report.inputs)
    return Added(
        id=run_id, inputs=inputs, status=status, outputs=report.outputs, reason=report.failure or "", key=row.key
    )


def _recorded(core: Core, table: Table, events: Callable[[Table, Ledger, bool], list[Event]], correct: bool) -> Tally:
    core.refuse_mixing()
    core.journal.update(lambda ledger: events(table, ledger, correct))
    return table.tally


def columns_of(core: Core) -> tuple[Space, list[str]]:
    with core.journal.reading() as ledger:
        return core.plan(ledger).region.space, core.output_names(ledger)


def add(core: Core, source: Source, key: str | None, correct: bool) -> Tally:
    return _recorded(core, earlier_results(as_frame(source), *columns_of(core), key), import_events, correct)


def tell(core: Core, source: Source, correct: bool) -> Tally:
    return _recorded(core, sheet(as_frame(source), *columns_of(core)), sheet_events, correct)
