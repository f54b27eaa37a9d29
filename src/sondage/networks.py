"""Small neural networks. Training needs JAX; a trained network is plain arrays, and runs on NumPy alone."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np

from sondage.arrays import Array
from sondage.errors import InputError

Layers = list[tuple[Array, Array]]  # weights and biases


def random_layers(sizes: Sequence[int], rng: np.random.Generator) -> Layers:
    return [(rng.standard_normal((a, b)) / np.sqrt(a), np.zeros(b)) for a, b in pairwise(sizes)]


def forward(layers: Layers, X: Any, arrays: Any = np) -> Any:
    """tanh between the layers, and nothing after the last. `arrays` is NumPy or `jax.numpy`."""
    for weights, biases in layers[:-1]:
        X = arrays.tanh(X @ weights + biases)
    return X @ layers[-1][0] + layers[-1][1]


@contextmanager
def training(what: str) -> Iterator[tuple[Any, Any]]:
    """JAX and optax, in double precision for this block only."""
    try:
        import jax
        import optax
    except ImportError:
        raise InputError(f"{what} needs the extra 'deep'. In sondage's folder, run: pip install '.[deep]'") from None
    with jax.enable_x64(True):
        yield jax, optax
