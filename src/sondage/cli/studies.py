"""Commands that work on a study's folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from sondage.cli.printing import note, plain, print_json
from sondage.cli.table_options import DecimalMark, Json, Out, Table
from sondage.errors import InputError
from sondage.names import counted, listing

if TYPE_CHECKING:
    from sondage.study.study import Study

app = typer.Typer()

Folder = Annotated[Path, Argument(metavar="DIR", help="The study's folder.")]
Ids = Annotated[list[int], Argument(metavar="ID...", help="The runs' ids.")]
Correct = Annotated[bool, Option("--correct", help="Replace results that were recorded before.")]
BUDGET = Option(metavar="N", help="The study's total of runs, earlier ones included; with fidelities, of cost.")


def opened(folder: Path) -> "Study":
    from sondage.study.study import Study

    return Study.open(folder)


def show_runs(study: "Study", ids: list[int], nothing: str = "") -> None:
    from sondage.study.progress import in_words

    print(*(in_words(study[run_id]) for run_id in ids) if ids else [nothing], sep="\n")


@app.command()
def init(folder: Folder) -> None:
    """Start a study: write a commented study.toml."""
    from sondage.study.home import initialise, shown

    path = initialise(folder)
    print(f"Wrote {shown(path)}. Describe your inputs and goal in it, then: sondage check {shown(path.parent)}")


@app.command()
def check(
    folder: Folder,
    run: Annotated[bool, Option("--run", help="Also make one run, which counts, and show what was read.")] = False,
    fidelity: Annotated[
        str | None, Option(metavar="NAME", help="That run's fidelity; the cheapest by default.")
    ] = None,
) -> None:
    """Check study.toml and its templates."""
    from sondage.cli.checking import check_study

    if fidelity and not run:
        raise InputError("--fidelity chooses the run to try. Add --run, or leave it out.")
    check_study(opened(folder), run, fidelity)


@app.command()
def add(
    folder: Folder,
    table: Table,
    key: Annotated[str | None, Option(metavar="COLUMN", help="The column that identifies each row.")] = None,
    fidelity: Annotated[
        str | None, Option(metavar="NAME", help="The fidelity of all the rows, or the column that holds each row's.")
    ] = None,
    correct: Correct = False,
    decimal: DecimalMark = None,
    json: Json = False,
) -> None:
    """Import a table of results; rows that are known add nothing."""
    from sondage.cli.sheets import record_table

    study = opened(folder)
    record_table(table, decimal, lambda frame: study.add(frame, key=key, fidelity=fidelity, correct=correct), json)


@app.command()
def run(
    folder: Folder,
    budget: Annotated[float, BUDGET],
    workers: Annotated[int | None, Option(metavar="K", help="Runs or queue jobs at once; 1 by default.")] = None,
    dask: Annotated[str | None, Option(metavar="ADDRESS", help="Send the runs to this Dask scheduler.")] = None,
    once: Annotated[bool, Option("--once", help="Collect finished runs, start new ones and leave: for cron.")] = False,
    quiet: Annotated[bool, Option("--quiet", help="Show no progress.")] = False,
    json: Json = False,
) -> None:
    """Drive the simulator; the same command resumes."""
    study = opened(folder)
    try:
        study.run(budget=plain(budget), workers=workers, executor=dask, progress=not quiet, once=once)
    except KeyboardInterrupt:
        note("Interrupted. Every finished run is kept, and the same command resumes.")
        raise typer.Exit(1) from None
    show_status(study, not once, json)


@app.command()
def ask(
    folder: Folder,
    count: Annotated[int | None, Option("-n", metavar="N", help="How many runs; 1 by default.")] = None,
    budget: Annotated[float | None, BUDGET] = None,
    pending: Annotated[bool, Option("--pending", help="Choose none, and list again those not yet told.")] = False,
    sheet: Annotated[Path | None, Option("--sheet", "--out", metavar="FILE", help="Write the run sheet here.")] = None,
    json: Json = False,
) -> None:
    """Choose runs to make by hand, and print them as a run sheet."""
    from sondage.cli.sheets import ask_for_runs

    if pending and count is not None:
        raise InputError("--pending chooses no new runs. Leave out -n, or --pending.")
    ask_for_runs(opened(folder), None if pending else 1 if count is None else count, plain(budget), sheet, json)


@app.command()
def tell(
    folder: Folder,
    run_id: Annotated[int | None, Argument(metavar="[ID]", help="The run's id.")] = None,
    values: Annotated[
        list[str] | None, Argument(metavar="[NAME=VALUE]...", help="Results, and any setting that differed.")
    ] = None,
    table: Annotated[Path | None, Option(metavar="FILE", help="A run sheet that was filled in.")] = None,
    correct: Correct = False,
    decimal: DecimalMark = None,
    json: Json = False,
) -> None:
    """Record the result of a run, or of a whole run sheet."""
    if (table is None) == (run_id is None):
        raise InputError("Give either a run and its results, as in: 7 stress=212, or --table FILE.")
    study = opened(folder)
    if table:
        from sondage.cli.sheets import record_table

        record_table(table, decimal, lambda frame: study.tell_table(frame, correct=correct), json)
    elif run_id is not None:
        from sondage.cli.telling import tell_run

        tell_run(study, run_id, values or [], correct, decimal, json)


@app.command()
def fail(
    folder: Folder,
    run_id: Annotated[int, Argument(metavar="ID", help="The run's id.")],
    reason: Annotated[str, Argument(metavar="[REASON]", help="What went wrong.")] = "",
    fidelity: Annotated[str | None, Option(metavar="NAME", help="The fidelity really used, if it differed.")] = None,
    correct: Correct = False,
) -> None:
    """Record that a run failed, so that its region is avoided."""
    study = opened(folder)
    study.fail(run_id, reason, fidelity=fidelity, correct=correct)
    show_runs(study, [run_id])


@app.command()
def cancel(folder: Folder, ids: Ids) -> None:
    """Drop pending runs, and stop them if they have begun."""
    study = opened(folder)
    study.cancel(*ids)
    show_runs(study, ids)


@app.command()
def withdraw(
    folder: Folder, ids: Ids, reason: Annotated[str, Option(metavar="TEXT", help="Why, for the record.")] = ""
) -> None:
    """Take results out of the models and the budget."""
    study = opened(folder)
    study.withdraw(*ids, reason=reason)
    show_runs(study, ids)


@app.command()
def retry(
    folder: Folder,
    ids: Annotated[list[int] | None, Argument(metavar="[ID]...", help="By default, all that failed.")] = None,
) -> None:
    """Have the next `run` make failed or lost runs again."""
    again = opened(folder).retry(*ids or [])
    print(f"The next `run` makes these again: {listing(again)}." if again else "No run of the simulator has failed.")


@app.command()
def reread(folder: Folder) -> None:
    """Read the kept logs again, after a pattern was mended."""
    study = opened(folder)
    show_runs(study, study.reread(), "No result has changed.")


@app.command("old-runs")
def old_runs(
    folder: Folder,
    decision: Annotated[str, Argument(metavar="keep|drop")],
    fidelity: Annotated[
        str | None, Option(metavar="NAME", help="Keep at this fidelity the runs that have none of today's.")
    ] = None,
) -> None:
    """Keep or drop runs after a command, file, unit or fidelity changed."""
    study = opened(folder)
    study.old_runs(decision, fidelity=fidelity)
    with study.core.journal.reading() as ledger:
        print(f"The study goes on with {counted(ledger.counted, 'run')}; {len(ledger.having('dropped'))} dropped.")


def show_status(study: "Study", refresh: bool, as_json: bool) -> None:
    state = study.status(refresh=refresh)
    if as_json:
        print_json(state.summary())
    else:
        print(state)


@app.command()
def status(
    folder: Folder,
    refresh: Annotated[bool, Option("--refresh", help="Fit the latest runs, however long it takes.")] = False,
    json: Json = False,
) -> None:
    """Say what is known, how surely, and whether to go on."""
    show_status(opened(folder), refresh, json)


@app.command()
def export(
    folder: Folder,
    out: Out = None,
    model: Annotated[Path | None, Option(metavar="FILE", help="Save the model instead, for predict.")] = None,
    output: Annotated[str | None, Option(metavar="NAME", help="The model's output; the goal's by default.")] = None,
    json: Json = False,
) -> None:
    """Write every run as CSV, or save the model."""
    from sondage.cli.sheets import export_study

    export_study(opened(folder), out, model, output, json)
