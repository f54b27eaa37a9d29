"""From a table and the options that pick its columns, to the runs that a model is fitted to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sondage.arrays import Array, Mask
from sondage.cli.fidelity_columns import FidelityColumn, column_of, fidelity_column
from sondage.cli.printing import lines, note
from sondage.errors import InputError
from sondage.names import counted, find, fold, listing, match, naming
from sondage.space.columns import as_number
from sondage.space.space import default_names
from sondage.tables import InputChoice, choose_inputs, labels, numbers, read_table

SLOW_ROWS = 3000
FEWEST_LABELS, MOST_LABELS = 3, 8


def check_destination(destination: Path | None, *sources: Path | None) -> None:
    """Before the work, not after it."""
    if destination is None:
        return
    file = destination.expanduser()
    if file.is_dir() or not file.parent.is_dir():
        raise InputError(f"Cannot write {destination}. Give the name of a file, in a folder that exists.")
    for source in (path.expanduser() for path in sources if path):
        if file.is_file() and source.exists() and file.samefile(source):
            raise InputError(f"Writing to {destination} would replace a file that is being read. Choose another name.")


@dataclass(frozen=True)
class Runs:
    path: Path
    X: pd.DataFrame  # indexed by line in the file; the columns declared as labels have the type "category"
    Y: pd.DataFrame  # several columns are a curve or field
    fidelity: FidelityColumn | None
    noise: float | Array | None
    skipped: dict[str, str]
    suspects: list[str]  # inputs that stand where a second result would
    numbered: list[str]  # inputs whose numbers could be labels
    blank_lines: list[int]

    @property
    def y(self) -> "pd.Series[float]":
        return self.Y.iloc[:, 0]

    @property
    def output(self) -> str:
        return listing(self.Y.columns, 6)

    @property
    def finished(self) -> Mask:
        return np.asarray(np.isfinite(self.Y.to_numpy()).any(axis=1))

    def noise_of(self, rows: Mask) -> float | Array | None:
        return self.noise[rows] if isinstance(self.noise, np.ndarray) else self.noise

    def notes(self) -> Iterator[str]:
        yield f"Inputs: {', '.join(self.X.columns)}"
        for reason in dict.fromkeys(self.skipped.values()):
            yield f"Left out: {listing(name for name, why in self.skipped.items() if why == reason)} ({reason})"
        if self.suspects:
            yield f"Check {listing(self.suspects)}, to the right of the output: if that is a result, --ignore it."
        if self.numbered:
            yield f"Taken as quantities: {listing(self.numbered)}. If the numbers are labels, give --category."
        blank = f"; {len(self.blank_lines):,} without ({lines(self.blank_lines)})" if self.blank_lines else ""
        yield f"Output: {self.output}, {counted(int(self.finished.sum()), 'row')} with a result{blank}"
        if self.fidelity:
            yield str(self.fidelity)

    def summary(self) -> dict[str, Any]:
        named = {"outputs": list(self.Y.columns)} if len(self.Y.columns) > 1 else {"output": self.output}
        levels = {"fidelities": list(self.fidelity.levels)} if self.fidelity else {}
        return named | levels | {"skipped": self.skipped, "blank_lines": self.blank_lines}


def warn_if_slow(runs: Runs) -> None:
    if runs.finished.sum() > SLOW_ROWS:
        note("Fitting this many rows can take minutes.")


def read_runs(
    path: Path,
    outputs: Sequence[str],
    inputs: Sequence[str],
    ignore: Sequence[str],
    categories: Sequence[str],
    results: Path | None,
    noise: str | None,
    decimal: str | None,
    fidelity: str | None,
    fidelities: str | None,
    declared: Sequence[str] = (),
) -> Runs:
    """`declared` are more columns that the user has described, which makes them inputs as `categories` are."""
    table = read_table(path, decimal=decimal)
    if results:
        table, outputs = _joined(table, results, outputs, decimal)
    with naming(path):
        named = _outputs(outputs, table)
        exact, ignored, labelled = (_columns(given, table) for given in (inputs, ignore, categories))
        described = labelled + [match(name, table.columns, "column") for name in declared]
        noise_column = match(noise, table.columns, "--noise column") if noise and as_number(noise) is None else None
        level_column = column_of(table, fidelity, [*named, *exact, *ignored, *described])
        roles = {name: role for name, role in [(noise_column, "the noise"), (level_column, "the fidelity")] if name}
        choice = _choice(table, [*named, *roles], exact, ignored, described)
        Y = pd.DataFrame({name: numbers(table, name) for name in named}, table.index)
        X = pd.DataFrame({name: _input(table, name, name in labelled) for name in choice.inputs})
        spread = numbers(table, noise_column) if noise_column else as_number(noise) if noise else None
        # A row with no result and only some of its inputs is neither a run nor a plan for one.
        finished = np.isfinite(Y.to_numpy()).any(axis=1)
        kept = finished | X.notna().all(axis="columns").to_numpy()
        levels = fidelity_column(table[kept], level_column, fidelities)
    if level_column and not levels and (only := listing(set(labels(table[kept], level_column)))):
        roles[level_column] = f"the fidelity: {only} in every row, so answers refer to that"
    later = [
        name for name in table.columns[list(table.columns).index(named[0]) :] if name in X and name not in described
    ]
    return Runs(
        path,
        X[kept],
        Y[kept],
        levels,
        spread[kept] if isinstance(spread, np.ndarray) else spread,
        choice.skipped | roles,
        later if not exact and len(later) < len(X.columns) - len(described) else [],
        [name for name in choice.inputs if name not in described and _could_be_labels(X[name])],
        Y.index[~finished].tolist(),
    )


def _columns(given: Sequence[str], table: pd.DataFrame) -> list[str]:
    """Each option holds names or patterns such as p_*, joined by commas; or one name that has commas of its own."""
    found = []
    for part in (part for text in given for part in ([text] if find(text, table.columns) else text.split(","))):
        is_pattern = "*" in part and not find(part, table.columns)
        pattern = fold(part).replace("[", "[[]")
        matches = [name for name in table.columns if is_pattern and fnmatchcase(fold(name), pattern)]
        found += matches or ([match(part, table.columns, "column")] if part.strip() else [])
    return list(dict.fromkeys(found))


def _outputs(given: Sequence[str], table: pd.DataFrame) -> list[str]:
    if not (named := _columns(given, table)):
        raise InputError(f"--output is blank. Choose from: {listing(table.columns, 30)}.")
    return named


def _joined(
    table: pd.DataFrame, path: Path, outputs: Sequence[str], decimal: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """The table with the outputs from another, and their names."""
    results = read_table(path, decimal=decimal)
    if list(results.columns) == default_names(len(results.columns)):
        # Two files without headers would both have an x1.
        results = results.rename(columns=lambda name: name.replace("x", "y"))
    with naming(path):
        named = _outputs(outputs, results)
        if len(results) != len(table):
            raise InputError(f"There are {len(results):,} results for {len(table):,} runs. Give a row for each run.")
        if shared := [name for name in named if find(name, table.columns)]:
            raise InputError(f"Both tables have a column {shared[0]!r}. Rename one, or leave --results out.")
        joined = table.join(pd.DataFrame({name: numbers(results, name) for name in named}, table.index))
    joined.attrs = table.attrs
    return joined, named


def _choice(
    table: pd.DataFrame, outputs: list[str], exact: list[str], ignored: list[str], described: list[str]
) -> InputChoice:
    for name in described:
        if name in outputs or name in ignored or (exact and name not in exact):
            raise InputError(f"Column {name!r} is described as an input, but the other options leave it out.")
    if exact or not len(table):
        # A header alone, before the first run, has no cells to judge its columns by.
        named = exact or [name for name in table.columns if name not in outputs + ignored]
        return choose_inputs(table, outputs, inputs=named, ignore=ignored)
    # A described column is an input whatever it holds, so plain numbers are judged in its place.
    judged = choose_inputs(
        table.assign(**dict.fromkeys(described, np.arange(len(table)) + 0.5)), outputs, ignore=ignored
    )
    return InputChoice(
        [name for name in table.columns if name in judged.inputs or name in described],
        {name: reason for name, reason in judged.skipped.items() if name not in described},
    )


def _could_be_labels(cells: "pd.Series[Any]") -> bool:
    """A few whole numbers that repeat. With only two, labels and quantities are fitted alike."""
    known = cells.dropna()
    few = FEWEST_LABELS <= known.nunique() <= min(MOST_LABELS, len(known) // 2)
    return few and cells.dtype.kind in "if" and bool((known % 1 == 0).all())


def _input(table: pd.DataFrame, name: str, labelled: bool) -> "pd.Series[Any]":
    cells = table[name]
    if not labelled:
        return cells
    # One blank cell turns the label 3 into 3.0.
    whole = cells.dtype.kind == "f" and (cells.dropna().abs() < 2**53).all() and (cells.dropna() % 1 == 0).all()
    return (cells.astype("Int64").astype(object) if whole else cells).astype("category")
