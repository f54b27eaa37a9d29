"""Importing earlier results, so that a table that is imported again adds only what is new in it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sondage.names import match
from sondage.study.core import Core, refuse_too_many
from sondage.study.events import Added, Ending, Event
from sondage.study.ledger import Ledger, Run
from sondage.study.reports import clashes
from sondage.study.rows import Row, Table, Tally, refuse_repeats, updates
from sondage.tables import as_frame
from sondage.tables.reading import Source


def add(core: Core, source: Source, key: str | None, correct: bool, fidelity: str | None) -> Tally:
    frame = as_frame(source)
    table = Table(frame, core, key and match(key, frame.columns, "column"), whole=True, fidelity=fidelity)
    if key:
        refuse_repeats(table.rows, key)
    core.refuse_mixing()
    core.journal.update(lambda ledger: _events(table, ledger, correct))
    return table.tally


def _site(inputs: Any, fidelity: str | None) -> tuple[object, ...]:
    # Fifteen digits is what a spreadsheet keeps.
    return fidelity, frozenset((name, float(f"{v:.15g}") if isinstance(v, float) else v) for name, v in inputs.items())


def _is_as_imported(row: Row, run: Run) -> bool:
    """Then it says nothing new, whatever was done to the run since."""
    first, report = run.imported, row.report
    if first is None or (first.status == "failed") != (report.failure is not None):
        return False
    is_same = not clashes(first.inputs | first.outputs, {**report.inputs, **report.outputs})
    is_same &= report.fidelity in (first.fidelity, run.fidelity) and report.seconds in (None, first.seconds)
    return is_same and report.outputs.keys() == first.outputs.keys()


def _repeats(row: Row, run: Run) -> bool:
    if row.report.failure is not None:
        return run.status == "failed"
    return bool(run.outputs.keys() & row.report.outputs.keys()) and not clashes(run.outputs, row.report.outputs)


def _completes(row: Row, run: Run) -> bool:
    if row.report.is_blank:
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
            for made in filter(None, [run, run.imported]):
                by_site[_site(made.inputs, made.fidelity)][run.id] = run
    sites, taken = [_site(row.report.inputs, row.report.fidelity) for row in rows], set[int]()
    for fits in (_is_as_imported, _repeats, _completes):
        for i, row in enumerate(rows):
            there = (run for run in by_site.get(sites[i], {}).values() if run.id not in taken and fits(row, run))
            if i not in pairs and (found := next(there, None)):
                pairs[i] = found
                taken.add(found.id)
    return pairs


def _events(table: Table, ledger: Ledger, correct: bool) -> list[Event]:
    pairs, events, tally = _pairs(table.rows, ledger), list[Event](), table.tally
    for i, row in enumerate(table.rows):
        if i not in pairs:
            tally.added.append(ledger.last_id + len(tally.added) + 1)
            events.append(_added(tally.added[-1], row))
            if row.report.is_blank:
                tally.blank.append(tally.added[-1])
        elif _is_as_imported(row, pairs[i]):
            tally.unchanged.append(pairs[i].id)
        else:
            events += updates(table, row, ledger, pairs[i].id, correct)
    refuse_too_many(len(ledger.runs) + len(tally.added))
    return events


def _added(run_id: int, row: Row) -> Added:
    report = row.report
    status: Ending = "failed" if report.failure is not None else "done" if report.outputs else "blank"
    return Added(
        id=run_id,
        inputs=dict(report.inputs),
        status=status,
        outputs=report.outputs,
        reason=report.failure or report.gaps,
        key=row.key,
        fidelity=report.fidelity,
        seconds=report.seconds,
    )
