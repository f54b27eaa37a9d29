"""Results go to standard output, and notes to standard error."""

import json
import math
import sys
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from sondage.names import listing


def note(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr, flush=True)


def _finite(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if getattr(value, "ndim", 0):
        return _finite(value.tolist())
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return value


def print_json(result: object) -> None:
    """JSON has no NaN or infinity, so they become null."""
    print(json.dumps(_finite(result), indent=2))


def plain(value: Any) -> Any:
    """A whole float as an integer."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value


def lines(numbers: Collection[object]) -> str:
    return f"line{'s' * (len(numbers) != 1)} {listing(numbers, 8)}"


def aligned(rows: Mapping[str, str]) -> Iterator[str]:
    width = max(map(len, rows), default=0)
    return (f"  {name:<{width}}  {words}" for name, words in rows.items())
