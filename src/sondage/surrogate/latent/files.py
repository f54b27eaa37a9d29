"""Example fields in a file: a table with one in each row, or a NumPy array."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sondage.errors import InputError
from sondage.names import match
from sondage.tables import numbers, read_table


def _counts(values: Any) -> bool:
    """Whether these are 0, 1, 2, ... or 1, 2, 3, ..."""
    return len(values) > 3 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def read_examples(path: str | os.PathLike[str], outputs: Sequence[str] = ()) -> tuple[Any, Any]:
    """The fields, and the table's columns of `outputs` if any are named."""
    if Path(path).suffix.lower() == ".npy":
        if outputs:
            raise InputError(f"{path} has no named columns for outputs. Give the examples as a table.")
        try:
            return np.load(Path(path).expanduser(), mmap_mode="r", allow_pickle=False), None
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"Cannot read {path}: {error}. Give a file of numbers written by numpy.save.") from None
    import pandas as pd

    table = read_table(path)
    first = table.iloc[:, 0].dropna()
    # Rows are often numbered or named in the first column.
    if first.map(lambda cell: isinstance(cell, str) and cell[:1].isalpha()).all() or (
        first.dtype.kind in "fi" and _counts(first.to_numpy())
    ):
        table = table.iloc[:, 1:]
    try:
        table = pd.DataFrame({name: numbers(table, name) for name in table.columns}, table.index)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    names = [match(str(name), table.columns, "column of the examples") for name in outputs]
    table, results = table.drop(columns=names), table[names] if names else None
    if table.isna().any(axis=None):
        line, name = table.isna().stack().idxmax()  # type: ignore[misc]
        raise InputError(f"{path}: line {line} has no value for {name!r}. Fill it in, or delete the line.")
    return table, results
