"""Commands that work on a table or a saved model, with no study."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from sondage.cli import table_options as options
from sondage.cli.printing import note
from sondage.errors import InputError
from sondage.limits import MAX_BATCH

app = typer.Typer()


@app.command()
def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the figures.")] = Path("sondage-demo"),
    seed: options.Seed = 0,
) -> None:
    """Learn x·sin x in 21 runs, and draw each stage."""
    from sondage.cli.demo import run_demo

    run_demo(out, seed)


@app.command()
def fit(
    table: options.Table,
    output: options.Outputs,
    save: Annotated[Path | None, Option(metavar="MODEL", help="Keep the model in this file, for predict.")] = None,
    inputs: options.Inputs = None,
    ignore: options.Ignore = None,
    category: options.Categories = None,
    results: options.Results = None,
    noise: options.Noise = None,
    fidelity: options.Fidelity = None,
    fidelities: Annotated[str | None, Option(metavar="A,B", help="The fidelities' names, cheapest first.")] = None,
    hyperparameters: Annotated[
        str, Option(metavar="HOW", help="optimize, or mcmc to average over them, which is slower.")
    ] = "optimize",
    decimal: options.DecimalMark = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Fit a model to a table of runs, and say how good it is."""
    from sondage.cli.fitting import fit_runs
    from sondage.cli.runs import check_destination, read_runs

    check_destination(save, table, results)
    runs = read_runs(
        table, output, inputs or [], ignore or [], category or [], results, noise, decimal, fidelity, fidelities
    )
    fit_runs(runs, hyperparameters, seed, save, json)


@app.command()
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file written by fit --save.")],
    table: Annotated[Path, Argument(metavar="TABLE", help="The points, with a column for each input.")],
    level: Annotated[float, Option(metavar="P", help="The probability that the interval holds.")] = 0.95,
    noise: Annotated[bool, Option("--noise", help="Predict a new measurement, with its noise.")] = False,
    fidelity: Annotated[str | None, Option(metavar="NAME", help="Predict this fidelity, not the highest.")] = None,
    out: options.Out = None,
    decimal: options.DecimalMark = None,
    json: options.Json = False,
) -> None:
    """Write a table with the predicted mean, std and interval."""
    from sondage.cli.predicting import predict_table
    from sondage.cli.runs import check_destination

    if not 0 < level < 1:
        raise InputError(f"--level is {level:g}. Give a number between 0 and 1, such as 0.95.")
    check_destination(out, table, model)
    predict_table(model, table, decimal, level, noise, fidelity, out, json)


@app.command()
def suggest(
    table: options.Table,
    output: options.Output,
    count: Annotated[int, Option("-n", "--count", min=1, max=MAX_BATCH, metavar="N", help="How many runs.")] = 1,
    minimize: Annotated[bool, Option("--minimize", help="Look for the lowest result.")] = False,
    maximize: Annotated[bool, Option("--maximize", help="Look for the highest result.")] = False,
    ranges: Annotated[
        list[str] | None,
        Option("--range", metavar="NAME=LOW:HIGH", help="An input's range; add :STEP for a grid, or :log."),
    ] = None,
    choices: Annotated[
        list[str] | None, Option("--choices", metavar="NAME=A,B", help="The only settings that an input may take.")
    ] = None,
    rules: Annotated[
        list[str] | None, Option("--rule", metavar="RULE", help="A linear rule for every run: 'a + 2*b <= 5'.")
    ] = None,
    candidates: Annotated[Path | None, Option(metavar="FILE", help="Choose only among this table's rows.")] = None,
    free_sum: Annotated[bool, Option("--free-sum", help="Let go of a sum that is the same in every row.")] = False,
    inputs: options.Inputs = None,
    ignore: options.Ignore = None,
    category: options.Categories = None,
    results: options.Results = None,
    noise: options.Noise = None,
    fidelity: options.Fidelity = None,
    fidelities: Annotated[
        str | None, Option(metavar="A=COST,B=COST", help="The fidelities, cheapest first, with the cost of a run.")
    ] = None,
    budget: Annotated[float | None, Option(metavar="COST", help="With fidelities: the cost still to spend.")] = None,
    out: options.Out = None,
    decimal: options.DecimalMark = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Choose the next runs for a table of the runs so far.

    By default they are those that teach most about the output over the whole of the ranges.
    """
    from sondage.cli.given import Given
    from sondage.cli.ranges import from_candidates, from_table
    from sondage.cli.runs import check_destination, read_runs
    from sondage.cli.suggesting import suggest_runs
    from sondage.tables import read_table

    if minimize and maximize:
        raise InputError("--minimize and --maximize are both given. Choose one.")
    check_destination(out, table, results, candidates)
    given = Given.parse(ranges or [], choices or [])
    labelled, declared = [*(category or []), *given.labelled], [*given.ranges, *given.choices]
    runs = read_runs(
        table, output, inputs or [], ignore or [], labelled, results, noise, decimal, fidelity, fidelities, declared
    )
    if len(runs.Y.columns) > 1:
        raise InputError(f"--output names {len(runs.Y.columns)} columns. Give one, and --ignore the other results.")
    note(*runs.notes())
    if candidates:
        where = from_candidates(runs, given, rules or [], candidates, read_table(candidates, decimal=decimal))
    else:
        where = from_table(runs, given, rules or [], free_sum)
    suggest_runs(
        runs, where, "minimize" if minimize else "maximize" if maximize else "learn", count, budget, seed, out, json
    )
