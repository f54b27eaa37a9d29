"""`sd.latent_map`: checking the examples, and putting a method's result in the one form that all maps have."""

import hashlib
import os
from numbers import Integral
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.special import chdtri

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.gp.linalg import suitable_threads
from sondage.limits import MAX_EXAMPLE_VALUES, MAX_INPUTS, MAX_VALUES_PER_EXAMPLE
from sondage.names import match
from sondage.networks import Layers
from sondage.space.columns import numbers, split
from sondage.space.maps import Components, LatentMap, real_array
from sondage.surrogate.latent import autoencoders, gplvm
from sondage.surrogate.latent.linear import principal
from sondage.surrogate.model import generator

METHODS = ["pca", "gplvm", "vae", "supervised"]
# A curved map works on this many principal components, or fewer if they would hold too many numbers.
COMPONENTS, NUMBERS_IN_COMPONENTS = 64, 2_000_000
MOST_ANCHORS, NUMBERS_IN_ANCHORS = 500, 10_000_000
FEWEST_FOR_CURVES = 10
# The share of the examples, and of a normal law, that may lie outside the plausible coordinates.
BEYOND = 0.01


def latent_map(
    examples: Any, size: int, method: str = "pca", *, outputs: Any = None, log: bool | None = None, seed: int = 0
) -> LatentMap:
    """A map between fields like the `examples` and `size` coordinates, to use as an input of `Study` or `fit`.

    examples: an array with a field or shape in each row, of any shape; or a table, or its file, with one in each row.
    method: "pca"; "gplvm" or "vae" for a family that is curved; "supervised" to keep what matters to `outputs`.
        The last two need the extra `deep`.
    outputs: for "supervised": one or several results for each example, NaN where there is none.
    log: whether to work on logarithms. By default, if the values are positive and that describes them better.
    """
    method, rng = match(str(method), METHODS, "method"), generator(seed)
    fields, columns = _checked(examples)
    _check_size(size, len(fields), method)
    if (outputs is None) == (method == "supervised"):
        raise InputError("outputs go with method='supervised', which needs them. Give both, or neither.")
    results, values = None if outputs is None else _standardised(outputs, len(fields)), fields.reshape(len(fields), -1)
    count = (
        size if method == "pca" else max(size, min(max(COMPONENTS, 2 * size), NUMBERS_IN_COMPONENTS // values.shape[1]))
    )
    with suitable_threads(min(values.shape)):
        components = principal(values, count, _is_logarithmic(values, size, log))
    if len(components.patterns) < size:
        raise InputError(f"size is {size}, but the examples vary in only {len(components.patterns)} ways. Lower it.")
    order = rng.permutation(len(values))
    scores, parts = components.scores(values)[order], dict[str, Any]()
    with suitable_threads(gplvm.MOST_EXAMPLES):
        if method == "vae":
            codes, decoder = autoencoders.variational(scores, size, rng)
        elif results is not None:
            codes, decoder, parts["encoder"] = autoencoders.supervised(scores, results[order], size, rng)
        else:
            codes, decoder = scores, [(np.eye(size), np.zeros(size))]
            if method == "gplvm":
                codes, parts["loadings"] = gplvm.gplvm(scores[: gplvm.MOST_EXAMPLES], size)
                parts["centres"] = codes
    codes, decoder = _whitened(codes, decoder)
    if method == "pca":
        anchors, reach = np.zeros((1, size)), _ball(codes)
    else:
        anchors = np.unique(codes[: min(MOST_ANCHORS, NUMBERS_IN_ANCHORS // values.shape[1])].round(12), axis=0)
        reach = _spacing(anchors)
    parts |= {"columns": columns, "source": _digest([method, fields.shape, int(size), log, int(seed)], values, results)}
    return LatentMap(method, fields.shape[1:], reach, components, decoder, anchors, **parts)


def _digest(settings: list[Any], *arrays: Array | None) -> str:
    """Of six digits or so, since examples that are computed differ in their last ones between machines."""
    digest = hashlib.sha256(repr(settings).encode())
    for values in (each for each in arrays if each is not None):
        digest.update(np.nan_to_num(1e6 * values / np.nanmax(abs(values)), nan=2e6).round().astype("<i4").tobytes())
    return digest.hexdigest()


def _ball(codes: Array) -> float:
    """The radius that holds nearly all of the examples, and of a normal law."""
    return float(max(np.quantile(np.linalg.norm(codes, axis=1), 1 - BEYOND), np.sqrt(chdtri(codes.shape[1], BEYOND))))


def _spacing(anchors: Array) -> float:
    """How far a new example may lie from the nearest of these. On a line, no gap between two is left open."""
    if anchors.shape[1] == 1:
        return float(np.diff(anchors[:, 0]).max() / 2)
    return float(np.quantile(KDTree(anchors).query(anchors, 2)[0][:, 1], 1 - 2 * BEYOND))


def _checked(examples: Any) -> tuple[Array, tuple[str, ...]]:
    if isinstance(examples, str | os.PathLike):
        from sondage.surrogate.latent.files import read_examples

        examples = read_examples(examples)[0]
    fields = real_array(examples, "The examples")
    if fields.ndim < 2 or len(fields) < 2 or not fields.size:
        raise InputError(f"The examples have shape {fields.shape}. Give two or more fields, one in each row.")
    if fields[0].size > MAX_VALUES_PER_EXAMPLE or fields.size > MAX_EXAMPLE_VALUES:
        raise InputError(
            f"There are {len(fields):,} examples of {fields[0].size:,} values. The limits are "
            f"{MAX_VALUES_PER_EXAMPLE:,} values in one and {MAX_EXAMPLE_VALUES:,} in all. Give fewer, or coarser ones."
        )
    if (fields == fields[0]).all():
        raise InputError("The examples are all the same. Give fields that differ as the real ones could.")
    if not 1e-100 < abs(fields).max() < 1e100:
        raise InputError(f"The examples reach {abs(fields).max():g}, too extreme to square. Give them in other units.")
    names = list(getattr(examples, "columns", ()))
    return fields, tuple(names) if all(isinstance(name, str) for name in names) else ()


def _check_size(size: Any, count: int, method: str) -> None:
    if isinstance(size, bool) or not isinstance(size, Integral) or not 1 <= int(size) <= MAX_INPUTS:
        raise InputError(f"size is {size!r}. Give the number of coordinates, from 1 to {MAX_INPUTS}; 2 to 15 is usual.")
    if count < (needed := int(size) + (1 if method == "pca" else FEWEST_FOR_CURVES)):
        raise InputError(f"There are {count} examples, and this map needs {needed} or more. Give more, or lower size.")


def _standardised(outputs: Any, count: int) -> Array:
    source = split(outputs, 1)
    values = np.transpose([numbers(column, "outputs", source) for column in source.values])
    if len(values) != count:
        raise InputError(f"outputs has {len(values)} rows for {count} examples. Give a row each, NaN if not known.")
    values = np.where(np.isfinite(values), values, np.nan)
    varies = [len(np.unique(column[np.isfinite(column)])) > 1 for column in values.T]
    if not any(varies):
        raise InputError("No output differs between the examples. Give results for several of them.")
    return np.asarray(
        (values[:, varies] - np.nanmean(values[:, varies], axis=0)) / np.nanstd(values[:, varies], axis=0)
    )


def _is_logarithmic(values: Array, size: int, log: Any) -> bool:
    if not isinstance(log, bool | np.bool_ | None):
        raise InputError(f"log is {log!r}. Give True or False, or leave it out.")
    if log and values.min() <= 0:
        raise InputError(f"log needs values above 0, but the examples go down to {values.min():g}. Leave it out.")
    if log is not None or values.min() <= 0:
        return bool(log)

    def lost(components: Components) -> float:
        return float(np.linalg.norm(components.values(components.scores(values)) - values))

    return lost(principal(values, size, True)) < 0.9 * lost(principal(values, size, False))


def _whitened(codes: Array, decoder: Layers) -> tuple[Array, Layers]:
    """Codes of mean 0 and covariance 1, and the decoder for those."""
    mean = codes.mean(axis=0)
    # The triangular root keeps the order and signs of coordinates that are uncorrelated already.
    root = np.linalg.qr((codes - mean) / np.sqrt(len(codes))).R
    root *= np.where(root.diagonal() < 0, -1, 1)[:, None]
    (weights, biases), *rest = decoder
    return np.linalg.solve(root.T, (codes - mean).T).T, [(root @ weights, mean @ weights + biases), *rest]
