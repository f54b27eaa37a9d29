"""Telling a code for a failed run, such as 1e50 or −9999, from a real result.

Real results can be round, and can span decades. So a code must both look like one and lie far from the rest.
"""

import numpy as np

from sondage.arrays import Array, Mask, blocks

# Codes often pass through single precision on their way.
SINGLE_PRECISION = 1.2e-7
NINES = [(10**digits - 1) / 10**decimals for digits in range(3, 7) for decimals in range(digits - 2)]
SHORT_MARKERS = np.array([*NINES, 999.25])
LONG_MARKERS = [10.0**digits - 1 for digits in range(7, 16)]
INTEGER_LIMITS = [2.0**15 - 1, -(2.0**15), 1 - 2.0**15, 2.0**16 - 1, 2.0**31 - 1, -(2.0**31), 2.0**32 - 1, 2.0**63]
SMALLEST_PENALTY, ASTRONOMICAL = 1e5, 1e20
# With fewer other results than this, their range says little, and a code must lie much further out.
ENOUGH_RESULTS = 5
VALUES_PER_BLOCK = 20_000


def _looks(values: Array) -> tuple[Mask, Mask]:
    """Markers (nines, and the limits of integer types), and penalties (1e6, 9.99e9, or anything astronomical)."""
    size = abs(values)
    markers = np.isclose(size[:, None], SHORT_MARKERS, rtol=SINGLE_PRECISION, atol=0).any(axis=1)
    markers |= np.isin(size, LONG_MARKERS) | np.isin(values, INTEGER_LIMITS)
    bounded = size.clip(1, ASTRONOMICAL)
    shortfall = 1 - bounded / 10 ** np.rint(np.log10(bounded))
    powers = np.isclose(shortfall[:, None], [0, 1e-3, 1e-4, 1e-5, 1e-6], rtol=0, atol=SINGLE_PRECISION).any(axis=1)
    return markers, powers & (size >= SMALLEST_PENALTY)


def _towering(size: Array, others: Array) -> Mask:
    """Far larger than the other sizes, given how widely those range themselves."""
    others = others[others > 0]
    if not len(others):
        return size >= ASTRONOMICAL
    logs = np.log10(others)
    decades = 2 * (logs.max() - np.median(logs)) + (1 if len(others) >= ENOUGH_RESULTS else 3)
    return np.asarray(np.log10(np.maximum(size, 1)) - logs.max() > decades)


def _apart(values: Array, others: Array) -> Mask:
    """Well outside the range of the other results."""
    low, high = others[0], others[-1]
    gaps = np.maximum(low - values, values - high)
    if len(others) < ENOUGH_RESULTS:
        return np.asarray(gaps > 10 * max(-low, high))
    # A result is unlikely to hit a marker exactly where the others have many digits.
    precise = np.mean(others % 0.5 != 0) > 0.5 or np.median(abs(others)) >= 1e5
    return np.asarray((gaps > (0.5 if precise else 3) * (high - low)) | ((values < 0) & (low >= 0)))


def failure_codes(y: Array) -> Mask:
    values = np.unique(y)
    size = abs(values)
    markers, penalties = np.hstack([_looks(values[block]) for block in blocks(len(values), VALUES_PER_BLOCK)])
    plain = ~markers & ~penalties
    if not plain.any():
        # Where every result is round or astronomical, the smaller half stands for the real ones.
        plain = size <= np.quantile(size, 0.5, method="lower")
    codes, suspects, largest = np.zeros(len(values), bool), np.flatnonzero(~plain), size[plain].max()
    suspects = suspects[np.argsort(size[suspects])]
    for place, i in enumerate(suspects):
        value = values[i : i + 1]
        # Nothing within a decade of a real result towers, which spares most suspects a pass over all the rest.
        if size[i] / 10 > largest and _towering(abs(value), size[plain])[0]:
            codes[suspects[place:]] = True
            break
        # Each suspect that passes counts as real, so an output may climb through the decades by steps.
        codes[i] = markers[i] and _apart(value, values[plain])[0]
        if not codes[i]:
            plain[i], largest = True, max(largest, size[i])
    return np.isin(y, values[codes])
