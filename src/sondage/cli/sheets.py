"""The study commands that read or write a table."""

import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from sondage.cli.printing import counted, note, print_json
from sondage.cli.runs import check_destination, naming, read
from sondage.cli.telling import as_json
from sondage.errors import InputError
from sondage.names import listing
from sondage.study import journal_file, sheets, study_file
from sondage.study.home import shown
from sondage.study.rows import Tally
from sondage.study.study import Study
from sondage.tables import write_csv


def record_table(path: Path, decimal: str | None, record: Callable[[pd.DataFrame], Tally], json: bool) -> None:
    frame = read(path, decimal)
    with naming(path):
        tally = record(frame)
    if tally.ignored_columns:
        note(f"Columns left out: {listing(tally.ignored_columns)}. If one is a result, list it in [outputs].")
    if json:
        print_json(asdict(tally))
        return
    groups = {
        "Added": tally.added,
        "Recorded": tally.updated,
        "Known already": tally.unchanged,
        "Still without a result": tally.blank,
    }
    lines = [f"{words}: {counted(len(ids), 'run')} ({listing(ids, 8)})." for words, ids in groups.items() if ids]
    if tally.set_aside:
        lines.append(f"Passed over for their status, such as cancelled: {counted(tally.set_aside, 'row')}.")
    print(*lines or ["The table has no rows."], sep="\n")


def _check_destination(study: Study, path: Path | None) -> None:
    assert study.core.home
    check_destination(path, *(study.core.home.folder / name for name in (journal_file.NAME, study_file.NAME)))


def ask_for_runs(study: Study, count: int | None, budget: float | None, path: Path | None, json: bool) -> None:
    """Without a `count`, the runs are those that wait to be told."""
    assert study.core.home
    folder = shown(study.core.home.folder)
    _check_destination(study, path)
    if path and path.is_file() and path.stat().st_size and not sheets.holds_nothing_new(study.core, path):
        raise InputError(
            f"{path} holds something that the study does not have, and would be overwritten. "
            f"Choose another name, or first: sondage tell {folder} --table {shown(path)}"
        )
    waiting = [run for run in study.pending if not run.driven]
    runs = waiting if count is None else study.ask(count, budget=budget)
    if path or not json:
        try:
            write_csv(sheets.blank_sheet(study.core, runs), path or sys.stdout)
        except InputError as error:
            raise InputError(f"{error} The runs are pending; to list them: sondage ask {folder} --pending") from None
    if json:
        print_json(list(map(as_json, runs)))
    sys.stdout.flush()
    if count is not None and len(runs) < count:
        unaffordable = "the budget covers no other that is useful, or " * (budget is not None)
        note(
            f"Only {len(runs)} of {count}: {unaffordable}every other run that can be made has been made, or is pending."
        )
    if count is not None and waiting:
        note(f"Also still waiting to be told: {listing(run.id for run in waiting)}. --pending lists them all.")
    if path:
        note(
            f"Wrote {counted(len(runs), 'run')}. Fill in the results, then: sondage tell {folder} --table {shown(path)}"
        )
    # The models are at hand, so this costs little, and keeps `status` current.
    if count is not None and (found := study.status(refresh=True).findings) and found.enough:
        note(f"These runs may not be worth making: {found.enough}.")


def export_study(study: Study, out: Path | None, model: Path | None, output: str | None, json: bool) -> None:
    if output and not model:
        raise InputError("--output chooses the model to save. Add --model FILE, or leave it out.")
    for path in (out, model):
        _check_destination(study, path)
    if model:
        study.core.refuse_mixing()
        surrogate = study.model(output)
        surrogate.save(model)
        note(f"Saved the model of {surrogate.output}, from {counted(surrogate.rows, 'run')}, to {model}.")
    if out or not (json or model):
        write_csv(study.runs, out or sys.stdout)
    if json:
        with study.core.journal.reading() as ledger:
            runs = list(map(as_json, ledger.runs.values()))
        print_json(runs)
