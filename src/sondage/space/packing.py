"""Arrays as text for JSON: their little-endian float64 bytes, in Base64."""

import base64

import numpy as np

from sondage.arrays import Array


def packed(values: Array) -> str:
    return base64.b64encode(values.astype("<f8").tobytes()).decode()


def unpacked(text: str) -> Array:
    """Flat."""
    return np.frombuffer(base64.b64decode(text, validate=True), "<f8").astype(float)
