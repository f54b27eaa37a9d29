"""The uncertain inputs as they occur in service, from independent standard normal numbers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.names import match
from sondage.space import Space
from sondage.space.inputs import finite

Correlation = list[list[Any]]  # rows of two names and their rank correlation


def as_correlation(given: object) -> Correlation:
    rows: Any = [] if given is None else given
    if isinstance(rows, Mapping):
        rows = [[*pair, value] if isinstance(pair, tuple) else [pair] for pair, value in rows.items()]
    if not isinstance(rows, Sequence) or not all(
        isinstance(row, list | tuple) and len(row) == 3 and isinstance(row[0], str) and isinstance(row[1], str)
        for row in rows
    ):
        raise InputError(f"correlation is {given!r}. Give rank correlations as in [['load', 'wind', 0.4]].")
    for first, second, value in rows:
        if not -1 < finite(value, f"The correlation of {first} and {second}") < 1:
            raise InputError(f"The correlation of {first} and {second} is {value:g}. Give a number between -1 and 1.")
    return [[first, second, float(value)] for first, second, value in rows]


def copula_root(space: Space, correlation: Correlation) -> Array:
    """The Cholesky factor of the normal scores' correlation that gives these Spearman coefficients."""
    uncertain = [name for name, law in zip(space.names, space.uncertain, strict=True) if law]
    matrix = np.eye(len(space))
    for *names, value in correlation:
        i, j = (space.names.index(match(name, uncertain, "uncertain input")) for name in names)
        if i == j:
            raise InputError(f"A correlation names {names[0]} twice. Give two different inputs.")
        if matrix[i, j]:
            raise InputError(f"The correlation of {names[0]} and {names[1]} is given twice. Give each pair once.")
        matrix[i, j] = matrix[j, i] = 2 * np.sin(np.pi * value / 6)
    try:
        return np.linalg.cholesky(matrix).astype(float)
    except np.linalg.LinAlgError:
        raise InputError(f"The correlations {correlation} cannot all hold at once. Weaken some of them.") from None
