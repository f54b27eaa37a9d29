"""`sondage predict`."""

import sys
from collections.abc import Collection
from itertools import chain, count
from pathlib import Path

import numpy as np
import pandas as pd

import sondage as sd
from sondage.arrays import Array, Mask
from sondage.cli.printing import lines, note, print_json
from sondage.names import counted, find, fold, listing, naming
from sondage.space import Choice
from sondage.space.inputs import label_key
from sondage.study.fidelities import fidelity_named
from sondage.study.rows import field_cells
from sondage.surrogate.fields import FieldSurrogate
from sondage.surrogate.model import Surrogate
from sondage.tables import labels, numbers, read_table, write_csv
from sondage.tables.columns import parse
from sondage.tables.inputs import is_fidelity

Model = Surrogate | FieldSurrogate
ROWS_JUDGED = 200


def _free_names(wanted: Collection[str], table: pd.DataFrame) -> dict[str, str]:
    """A name for each new column, with one numbered ending for all of them if any is taken."""
    taken = set(map(fold, table.columns))
    endings = chain([""], (f"_{number}" for number in count(2)))
    namings = ({name: name + ending for name in wanted} for ending in endings)
    return next(names for names in namings if taken.isdisjoint(map(fold, names.values())))


def _points(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    points = {}
    for name, kind in model.inputs.items():
        if column := find(name, table.columns):
            points[name] = table[column] if isinstance(kind, Choice) else numbers(table, column)
    used, given = set[str](), set(points)
    for name, field in model.space.fields.items():
        if titles := field.titles(name, table.columns):
            points[name], used, given = field_cells(table, titles), used.union(titles), given.union(field.names)
    if missing := [name for name in model.inputs if name not in given]:
        raise sd.InputError(
            f"There is no column for {listing(map(repr, missing))}; the columns are {listing(table.columns)}. "
            "Name a column after each input of the model."
        )
    note(f"Inputs: {', '.join(model.space.arguments)}")
    if extra := [name for name in table.columns if name not in used and not find(name, model.inputs)]:
        note(f"Only copied: {listing(extra)}")
    return pd.DataFrame(points, table.index)


def _comparable(model: Model, fidelity: str | None, table: pd.DataFrame) -> Mask:
    """The rows whose results are of the fidelity that is predicted, as far as the table says."""
    same, known = np.ones(len(table), bool), {label_key(name) for name in model.fidelities}
    # The model does not know the column's name, so it is known by what it holds.
    for column in (name for name in table.columns if known and not find(name, model.inputs)):
        if is_fidelity(column) or set(_keys(table.head(ROWS_JUDGED), column)) <= known:
            same &= np.array([key == label_key(fidelity) for key in _keys(table, column)], bool)
    return same


def _keys(table: pd.DataFrame, column: str) -> list[float | str]:
    return list(map(label_key, labels(table, column)))


def _compare(outputs: list[str], table: pd.DataFrame, mean: Array) -> None:
    given = {fold(name) for name in table.columns}
    columns = {j: find(name, table.columns) for j, name in enumerate(outputs) if fold(name) in given}
    errors = np.ravel([parse(table[name], table.attrs.get("decimal"))[0] - mean[:, j] for j, name in columns.items()])
    if len(errors := errors[np.isfinite(errors)]):
        rmse = np.hypot.reduce(abs(errors)) / np.sqrt(len(errors))
        note(f"RMSE {rmse:.3g} on the table's {counted(len(errors), 'result')}; any that were fitted flatter it.")


def predict_table(
    saved: Path,
    path: Path,
    decimal: str | None,
    level: float,
    noise: bool,
    fidelity: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    model: Model = sd.load(saved)
    table = read_table(path, decimal=decimal)
    if fidelity is not None and not model.fidelities:
        raise sd.InputError(f"{saved} was fitted at one fidelity. Leave --fidelity out.")
    with naming(path):
        points = _points(model, table)
    if known := list(map(str, model.fidelities)):
        fidelity = known[-1] if fidelity is None else fidelity_named(fidelity, known)
        note(f"Every row is predicted at the fidelity {fidelity}; --fidelity chooses among {listing(known)}.")
    comparable = _comparable(model, fidelity, table)
    with naming(path):
        prediction = model.predict(points, noise=noise, fidelity=fidelity)
    low, high = prediction.interval(level)
    found = {"mean": prediction.mean, "std": prediction.std, "low": low, "high": high}
    outputs = model.outputs if isinstance(model, FieldSurrogate) else [model.output]
    shape, outside = (len(table), len(outputs)), f"{outputs[0]}_outside" if len(outputs) == 1 else "outside"
    new = {f"{name}_{part}": found[part].reshape(shape)[:, j] for j, name in enumerate(outputs) for part in found}
    names = _free_names([*new, outside], table)
    subject = "a new measurement" if noise else "the response without noise (--noise adds it)"
    note(
        f"{names[f'{outputs[0]}_low']} to {names[f'{outputs[0]}_high']} is the {100 * level:g}% interval for {subject}."
    )
    if prediction.outside.any():
        note(
            f"Beyond the ranges that the model knows, so trust them less: {lines(table.index[prediction.outside])}. "
            f"{names[outside]} marks them."
        )
    _compare(outputs, table.loc[comparable], found["mean"].reshape(shape)[comparable])
    if out or not as_json:
        columns = {names[name]: values for name, values in (new | {outside: prediction.outside}).items()}
        write_csv(pd.concat([table, pd.DataFrame(columns, table.index)], axis="columns"), out or sys.stdout)
    if as_json:
        named = {"outputs": outputs} if len(outputs) > 1 else {"output": outputs[0]}
        lists = found | {"outside": prediction.outside}
        print_json(named | {"level": level, "lines": table.index.tolist()} | lists)
