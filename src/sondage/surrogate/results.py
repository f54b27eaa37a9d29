"""Checking the results that a model is fitted to, and their noise."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sondage.arrays import Array, Indices, Mask
from sondage.errors import InputError
from sondage.gp.member import Data
from sondage.limits import MAX_FIT_ROWS, MAX_FIT_VALUES
from sondage.names import listing
from sondage.space import Space
from sondage.space.columns import Columns, numbers, split
from sondage.surrogate.failure_codes import failure_codes

# Results this close, as a share of their range, are the same result.
AGREEMENT = 1e-7
ROUNDING = 4 * np.finfo(float).eps
# Rows × (inputs + 2). A saved model of so many numbers is just within the largest file that is opened.
LARGEST_RESULT, SMALLEST_SCALE = 1e100, 1e-100


@dataclass(frozen=True)
class Results:
    data: Data
    rows: Indices  # for each row of the data, its position in what the user gave
    blank: int  # rows left out because they have no result


def output_values(y: Any, source: Columns) -> Array:
    if y is None or isinstance(y, str):
        raise InputError(f"y is {y!r}. Give the results themselves, such as table['stress'].")
    columns, count = split(y, 1), len(source.values[0]) if source.values else 0
    if len(columns.values) != 1:
        raise InputError(f"y has {len(columns.values)} columns. Give one output.")
    if len(columns.values[0]) != count:
        raise InputError(f"X has {count} rows but y has {len(columns.values[0])}. Give one result per row.")
    refuse_reordered(y, "y", source)
    return numbers(columns.values[0], "The output", source)


def refuse_reordered(values: Any, what: str, source: Columns) -> None:
    """Pairing by position and pairing by index would differ, and either could be meant."""
    index = getattr(values, "index", None)
    if index is None or callable(index) or source.index is None:
        return
    if list(index) != list(source.index) and set(index) == set(source.index):
        raise InputError(
            f"X and {what} have the same index in different orders. Pair them by index with {what}.loc[X.index], "
            f"or by position with {what}.to_numpy()."
        )


def refuse_output_as_input(space: Space, names: Iterable[object], source: Columns, values: Array) -> None:
    for name in map(str, names):
        if name in space.names and source.names and name in source.names:
            column = source.values[source.names.index(name)]
            if column.dtype.kind in "fiu" and np.array_equal(column, values, equal_nan=True):
                raise InputError(f"The output {name!r} is also an input. Leave it out: X.drop(columns={name!r}).")


def noise_values(noise: Any, used: Mask, source: Columns) -> Array | None:
    if noise is None:
        return None
    remedy = "Give a standard deviation of 0 or more, or None to learn it."
    if isinstance(noise, bool | np.bool_ | str):
        raise InputError(f"noise is {noise!r}. {remedy}")
    given = np.concatenate(split(noise, 1).values or [np.empty(0)])
    if len(given) not in (1, len(used)):
        raise InputError(f"noise has {len(given)} values for {len(used)} rows. Give one, or one per row.")
    refuse_reordered(noise, "noise", source)
    values = np.broadcast_to(numbers(given, "noise", source), used.shape)
    if (bad := used & ~((values >= 0) & (values < LARGEST_RESULT))).any():
        where = f" in {source.place(int(bad.argmax()))}" if len(given) > 1 else ""
        raise InputError(f"noise is {values[bad][0]:g}{where}. {remedy}")
    return values[used]


def without_twins(data: Data, place: Callable[[Indices], str]) -> Indices:
    """The rows to fit, in an order that depends on their values alone.

    A site whose results all agree is one exact run that was repeated or pasted twice, so it counts once.
    """
    order = np.lexsort([*([] if data.noise is None else [data.noise]), data.y, data.sites])
    sites, y = data.sites[order], data.y[order]
    first = np.append(True, sites[1:] != sites[:-1])
    tolerance = AGREEMENT * np.ptp(y) + ROUNDING * abs(y).max()
    if data.noise is not None:
        exact = order[data.noise[order] == 0]
        clash = (np.diff(data.sites[exact]) == 0) & (np.diff(data.y[exact]) > tolerance)
        if clash.any():
            rows = np.sort(exact[data.sites[exact] == data.sites[exact[clash.argmax()]]])
            raise InputError(
                f"The same inputs have different results in {place(rows)}, but noise is 0. "
                "Correct them, or leave noise out so that it is learnt."
            )
    differs = np.bincount(sites, y - y[first][sites] > tolerance) > 0
    return np.asarray(order[first | differs[sites]])


def inferred_space(X: Any, y: Any, inputs: Mapping[str, Any] | None) -> Space:
    """Rows that have no result teach the model nothing, so they do not widen the ranges that it knows."""
    source = split(X)
    return Space.infer(source, inputs, np.isfinite(output_values(y, source)))


def checked(space: Space, X: Any, y: Any, noise: Any, known: Data | None = None, among: Mask | bool = True) -> Results:
    """The rows that have a result and add to the `known` ones, shuffled whatever order they came in."""
    source = split(X, len(space))
    columns = space.encode(source)
    values = output_values(y, source)
    refuse_output_as_input(space, getattr(y, "columns", [getattr(y, "name", "")]), source, values)
    used = np.isfinite(values) & among
    rows = used.nonzero()[0]
    data = Data(columns[used], values[used], noise_values(noise, used, source), space.categorical)
    data, old = (data, 0) if known is None else (known.extend(data), len(known))

    def place(some: Indices) -> str:
        return listing(source.place(rows[i - old]) if i >= old else "a row of the model" for i in some)

    if not len(data):
        raise InputError(f"None of the {len(values)} rows has a result. Give at least one finite value of the output.")
    if len(data) > (most := min(MAX_FIT_ROWS, MAX_FIT_VALUES // (len(space) + 2))):
        raise InputError(
            f"There are {len(data):,} rows; the limit with these inputs is {most:,}. Fit a random share of them."
        )
    refuse_false_results(data.y, place)
    kept = np.random.default_rng(0).permutation(without_twins(data, place))
    if known is not None:
        # A site that comes down to one row keeps the one that the model has.
        repeats = (np.bincount(data.sites[kept]) == 1) & np.isin(np.arange(data.sites.max() + 1), data.sites[:old])
        kept = kept[(kept >= old) & ~repeats[data.sites[kept]]]
    return Results(data.take(kept), rows[kept - old], int((~used & among).sum()))


def refuse_false_results(y: Array, place: Callable[[Indices], str]) -> None:
    if (codes := failure_codes(y)).any():
        raise InputError(
            f"The result {listing(f'{v:g}' for v in np.unique(y[codes]))} in {place(codes.nonzero()[0])} looks like "
            "a code for a failed run, and would ruin the fit. Leave it blank (NaN), or in a study mark the run as "
            "failed. If it is a real result, give the output in other units, or its logarithm."
        )
    largest = abs(y).max()
    if largest > LARGEST_RESULT or 0 < largest < SMALLEST_SCALE:
        raise InputError(
            f"The results reach {largest:g}, too extreme to square. Give them in other units, or their logarithm."
        )
