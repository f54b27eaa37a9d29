"""`sondage predict`."""

import sys
from collections.abc import Iterable
from itertools import chain, count
from pathlib import Path

import numpy as np
import pandas as pd

import sondage as sd
from sondage.arrays import Array
from sondage.cli.printing import counted, lines, note, print_json
from sondage.cli.runs import naming, read
from sondage.names import find, fold, listing
from sondage.space import Choice
from sondage.tables import numbers, write_csv
from sondage.tables.columns import parse


def _free_names(output: str, parts: Iterable[str], table: pd.DataFrame) -> dict[str, str]:
    """A name for each new column, with one numbered ending for all of them if any is taken."""
    taken = set(map(fold, table.columns))
    endings = chain([""], (f"_{number}" for number in count(2)))
    namings = ({part: f"{output}_{part}{ending}" for part in parts} for ending in endings)
    return next(names for names in namings if taken.isdisjoint(map(fold, names.values())))


def _points(model: sd.Surrogate, table: pd.DataFrame) -> pd.DataFrame:
    points = {}
    for name, kind in model.inputs.items():
        if column := find(name, table.columns):
            points[name] = table[column] if isinstance(kind, Choice) else numbers(table, column)
    if missing := [name for name in model.inputs if name not in points]:
        raise sd.InputError(
            f"There is no column for {listing(map(repr, missing))}; the columns are {listing(table.columns)}. "
            "Name a column after each input of the model."
        )
    note(f"Inputs: {', '.join(model.inputs)}")
    if extra := [name for name in table.columns if not find(name, model.inputs)]:
        note(f"Only copied: {listing(extra)}")
    return pd.DataFrame(points, table.index)


def _compare(output: str, table: pd.DataFrame, mean: Array) -> None:
    if column := find(output, table.columns):
        errors = parse(table[column], table.attrs.get("decimal"))[0] - mean
        if len(errors := errors[np.isfinite(errors)]):
            rmse = np.hypot.reduce(abs(errors)) / np.sqrt(len(errors))
            note(f"RMSE {rmse:.3g} on the table's {counted(len(errors), 'result')}; any that were fitted flatter it.")


def predict_table(
    saved: Path, path: Path, decimal: str | None, level: float, noise: bool, out: Path | None, as_json: bool
) -> None:
    model, table = sd.load(saved), read(path, decimal)
    with naming(path):
        prediction = model.predict(_points(model, table), noise=noise)
    low, high = prediction.interval(level)
    found = {"mean": prediction.mean, "std": prediction.std, "low": low, "high": high, "outside": prediction.outside}
    names = _free_names(model.output, found, table)
    subject = "a new measurement" if noise else "the response without noise (--noise adds it)"
    note(f"{names['low']} to {names['high']} is the {100 * level:g}% interval for {subject}.")
    if prediction.outside.any():
        note(
            f"Beyond the ranges that the model knows, so trust them less: {lines(table.index[prediction.outside])}. "
            f"{names['outside']} marks them."
        )
    _compare(model.output, table, prediction.mean)
    if out or not as_json:
        write_csv(table.assign(**{names[part]: values for part, values in found.items()}), out or sys.stdout)
    if as_json:
        columns = {part: values.tolist() for part, values in found.items()}
        print_json({"output": model.output, "level": level, "lines": table.index.tolist()} | columns)
