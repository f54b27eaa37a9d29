"""Array types, and the cutting of large jobs into blocks."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def blocks(count: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` items that cover `count` items."""
    size = max(size, 1)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


# glibc hands large freed blocks back to the system, and faults their pages in again at the next use, unless it has
# seen a larger one freed. Without this, kernels that work on stacks of inputs can run seven times slower.
np.empty(4_000_000)
