"""The default pool for data too large for exact members."""

from typing import Any

from sondage.gp.member import Data
from sondage.surrogate.pool import Pool


def is_large(data: Data) -> bool:
    return False


def large_pool(data: Data, memory: dict[str, Any] | None) -> tuple[Pool, dict[str, Any]]:
    raise NotImplementedError
