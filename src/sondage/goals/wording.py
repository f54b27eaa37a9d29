"""Wording that several goals' answers share."""

import math

import numpy as np

FEWEST_TIES = 3


def figure(value: object, scale: float, digits: int = 6) -> str:
    """With more digits for a number that is large beside `scale`, the amount by which it varies."""
    if isinstance(value, np.ndarray):
        return f"a field of {value.size:,} values from {value.min():.3g} to {value.max():.3g}"
    if not isinstance(value, float):
        return str(value)
    more = int(math.log10(abs(value) / scale)) if 0 < scale < abs(value) < math.inf else 0
    return f"{value:.{min(digits + more, 15)}g}"


def tie_warning(ties: int) -> list[str]:
    words = (
        f"{ties} runs gave exactly the threshold, which meets the condition. If the output is flat there, as a flag or "
        "a clipped value is, these figures are unsound: move the threshold off that value, or use a signed margin."
    )
    return [words] * (ties >= FEWEST_TIES)
