"""Checking the results that a model is fitted to, and their noise."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sondage.arrays import Array, Indices, Mask
from sondage.errors import InputError
from sondage.gp.member import Data
from sondage.limits import MAX_FIT_ROWS
from sondage.names import listing
from sondage.space import Space
from sondage.space.columns import Columns, numbers, split

# Results this close, as a share of their range, are the same result.
AGREEMENT = 1e-7
LARGEST_RESULT, SMALLEST_SCALE = 1e100, 1e-100


@dataclass(frozen=True)
class Results:
    data: Data
    rows: Indices  # for each row of the data, its position in what the user gave
    blank: int  # rows left out because they have no result


def placeholders(y: Array) -> Mask:
    """Results such as 1e50 or −9999 that stand for a failed run: round figures far from all the others."""
    values = np.unique(y)
    nines = np.array([bool(re.fullmatch(r"9{3,}(\.9+)?", f"{abs(v):.15g}")) for v in values])
    huge = np.array([abs(v) >= 1e6 and (abs(v) >= 1e30 or float(f"{v:.2e}") == v) for v in values])
    false = np.zeros(len(values), bool)
    if (~nines).sum() >= 3:
        low, high = values[~nines & ~huge][[0, -1]] if (~nines & ~huge).any() else values[~nines][[0, -1]]
        gaps = np.maximum(low - values, values - high)
        false = nines & ((gaps > 3 * (high - low)) | ((values < 0) & (low >= 0)))
    # Sizes that climb by small factors are a wide-ranging output; only a leap to nothing but round figures is not.
    order = np.argsort(abs(values))
    leaps = (abs(values[order[1:]]) / 1e3 > abs(values[order[:-1]])).nonzero()[0] + 1
    for leap in leaps[leaps >= 2]:
        if (huge | nines)[order[leap:]].all() and len(order[leap:]) <= 3:
            false[order[leap:]] = True
    return np.isin(y, values[false])


def output_values(y: Any, count: int, source: Columns) -> Array:
    columns = split(y, 1)
    if len(columns.values) != 1:
        raise InputError(f"y has {len(columns.values)} columns. Give one output, and fit a model for each.")
    if len(columns.values[0]) != count:
        raise InputError(f"X has {count} rows but y has {len(columns.values[0])}. Give one result per row.")
    return numbers(columns.values[0], "The output", source)


def noise_values(noise: Any, used: Mask, source: Columns) -> Array | None:
    if noise is None:
        return None
    values = numbers(np.asarray(noise).ravel(), "noise", source)
    if len(values) not in (1, len(used)):
        raise InputError(f"noise has {len(values)} values for {len(used)} rows. Give one, or one per row.")
    values = np.broadcast_to(values, used.shape)
    if (bad := used & ~((values >= 0) & (values < LARGEST_RESULT))).any():
        raise InputError(f"noise is {values[bad][0]:g}. Give a standard deviation of 0 or more, or None to learn it.")
    return values[used]


def without_twins(data: Data, place: Callable[[Indices], str]) -> Indices:
    """The rows to fit, in an order that depends on their values alone.

    A site whose results all agree is one exact run that was repeated or pasted twice, so it counts once.
    """
    order = np.lexsort([*([] if data.noise is None else [data.noise]), data.y, data.sites])
    sites, y = data.sites[order], data.y[order]
    first = np.append(True, sites[1:] != sites[:-1])
    tolerance = AGREEMENT * np.ptp(y)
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


def checked(space: Space, X: Any, y: Any, noise: Any, known: Data | None = None) -> Results:
    """The rows that have a result and add to the `known` ones, shuffled whatever order they came in."""
    source = split(X, len(space))
    columns = space.encode(source)
    values = output_values(y, len(columns), source)
    used = np.isfinite(values)
    rows = used.nonzero()[0]
    data = Data(columns[used], values[used], noise_values(noise, used, source), space.categorical)
    data, old = (data, 0) if known is None else (known.extend(data), len(known))

    def place(some: Indices) -> str:
        return listing(source.place(rows[i - old]) if i >= old else "a row of the model" for i in some)

    if not len(data):
        raise InputError(f"None of the {len(values)} rows has a result. Give at least one finite value of the output.")
    if len(data) > MAX_FIT_ROWS:
        raise InputError(
            f"There are {len(data):,} rows; the limit for a fit is {MAX_FIT_ROWS:,}. Fit a random share of them."
        )
    refuse_placeholders(data.y, place)
    kept = np.random.default_rng(0).permutation(without_twins(data, place))
    if known is not None:
        # A site that comes down to one row keeps the one that the model has.
        repeats = (np.bincount(data.sites[kept]) == 1) & np.isin(np.arange(data.sites.max() + 1), data.sites[:old])
        kept = kept[(kept >= old) & ~repeats[data.sites[kept]]]
    return Results(data.take(kept), rows[kept - old], int((~used).sum()))


def refuse_placeholders(y: Array, place: Callable[[Indices], str]) -> None:
    if (false := placeholders(y)).any():
        raise InputError(
            f"The result {listing(f'{v:g}' for v in np.unique(y[false]))} in {place(false.nonzero()[0])} "
            "looks like a code "
            "for a failed run, and would ruin the fit. Leave it blank (NaN), or in a study mark the run as failed. "
            "If it is a real result, give it with more digits."
        )
    largest = abs(y).max()
    if largest > LARGEST_RESULT or 0 < largest < SMALLEST_SCALE:
        raise InputError(
            f"The results reach {largest:g}, too extreme to square. Give them in other units, or their logarithm."
        )
