"""The study commands that read or write a table."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from sondage.cli.printing import note, print_json
from sondage.cli.runs import check_destination
from sondage.cli.telling import as_json
from sondage.errors import InputError
from sondage.files import write_for_user
from sondage.limits import MAX_TABLE_COLUMNS
from sondage.names import counted, listing, naming
from sondage.simulators.fields import as_text, fields_in, file_name, one_by_one
from sondage.study import journal_file, sheets, study_file
from sondage.study.home import shown
from sondage.study.ledger import Run
from sondage.study.rows import Tally
from sondage.study.study import Study
from sondage.tables import read_table, write_csv

FIELDS = "fields"


def record_table(path: Path, decimal: str | None, record: Callable[[pd.DataFrame], Tally], json: bool) -> None:
    frame = read_table(path, decimal=decimal)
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


def _write_fields(folder: Path, runs: Sequence[Run]) -> list[Path]:
    fields = {folder / FIELDS / f"{r.id:04d}.{file_name(n)}": x for r in runs for n, x in fields_in(r.inputs).items()}
    for path, field in fields.items():
        path.parent.mkdir(exist_ok=True)
        write_for_user(path, f"{as_text(field)}\n".encode())
    return list(fields)


def ask_for_runs(study: Study, count: int | None, budget: float | None, path: Path | None, json: bool) -> None:
    """Without a `count`, the runs are those that wait to be told."""
    assert study.core.home
    folder = shown(study.core.home.folder)
    path = path and path.expanduser()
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
    if written := [] if json else _write_fields(study.core.home.folder, runs):
        note(f"The sheet has each field's coordinates. Its values are in {listing(map(shown, written), 4)}.")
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
    with study.core.journal.reading() as ledger:
        plan = study.core.plan(ledger)
    # The models are at hand, so a quick answer keeps `status` current. A slow one is only worth a stopping rule.
    is_wanted = plan.goal.stops or not plan.goal.is_slow_to_answer(plan.region.space)
    if count is not None and is_wanted and (found := study.status(refresh=True).findings) and found.enough:
        note(f"These runs may not be worth making: {found.enough}.")


def _flat_runs(study: Study) -> pd.DataFrame:
    """With a column for each value of a field, last, if a table can hold them all."""
    with study.core.journal.reading() as ledger:
        fields = study.core.field_names(ledger)
    runs = study.runs
    if not fields:
        return runs
    cells = ({name: runs[name][row] for name in fields} for row in runs.index)
    values = pd.DataFrame([one_by_one(fields_in(row)) for row in cells], runs.index)
    runs = runs.drop(columns=fields)
    if runs.shape[1] + values.shape[1] <= MAX_TABLE_COLUMNS:
        return pd.concat([runs, values], axis="columns")
    note("The table has only the fields' coordinates, as their values are too many. --json gives those.")
    return runs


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
        write_csv(_flat_runs(study), out or sys.stdout)
    if json:
        with study.core.journal.reading() as ledger:
            runs = [as_json(study.core.shown(run, ledger)) for run in ledger.runs.values()]
        print_json(runs)
