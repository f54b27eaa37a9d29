"""A trained latent map: from a few coordinates to a whole field, and back. It is plain arrays, and needs only NumPy."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sondage.arrays import Array, Indices, Mask, blocks
from sondage.errors import InputError
from sondage.networks import Layers, forward
from sondage.space.packing import packed, unpacked
from sondage.squares import least_squares

NUMBERS_PER_BLOCK = 4_000_000
DIFFERENCE, STARTS = 1e-6, 3
SAME = 1e-6


def real_array(given: Any, what: str) -> Array:
    try:
        values = np.ma.filled(given, np.nan) if np.ma.isMaskedArray(given) else np.asarray(given)
        # Cells may hold arrays, which may hold Python's own numbers.
        for _ in range(2):
            values = np.array(values.tolist()) if values.dtype == object else values
        numbers = values.astype(float, copy=False) if values.dtype.kind in "fiub" else None
    except (TypeError, ValueError):
        numbers = None
    if numbers is None:
        raise InputError(f"{what} are not all real numbers, or differ in shape. Give arrays of numbers, all alike.")
    if not np.isfinite(numbers).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(numbers)))[0].tolist()
        raise InputError(f"{what} have a blank or infinite value at {place}. Fill it in, or leave that one out.")
    return numbers


def squared_distances(A: Array, B: Array) -> Array:
    return np.asarray((np.vecdot(A, A)[:, None] + np.vecdot(B, B) - 2 * A @ B.T).clip(0))


@dataclass(frozen=True, eq=False)
class Components:
    """Fields as scores on a few patterns. Values are flat here, (m, p)."""

    mean: Array
    patterns: Array  # (c, p), orthonormal
    scale: float
    log: bool
    low: float  # decoded values stay between these
    high: float

    def centred(self, values: Array) -> Array:
        return np.asarray(((np.log(values) if self.log else values) - self.mean) / self.scale)

    def scores(self, values: Array) -> Array:
        return self.centred(values) @ self.patterns.T

    def values(self, scores: Array) -> Array:
        values = self.mean + self.scale * scores @ self.patterns
        return np.asarray((np.exp(values.clip(-700, 700)) if self.log else values).clip(self.low, self.high))


@dataclass(frozen=True, eq=False, repr=False)
class LatentMap:
    """What `latent_map` returns. Over the examples, the coordinates have mean 0 and sd 1, and are uncorrelated."""

    method: str
    shape: tuple[int, ...]  # of one field
    reach: float  # coordinates up to this far from an anchor stand for plausible fields
    components: Components
    decoder: Layers  # from the coordinates to the scores or, with `centres`, to the space that those lie in
    anchors: Array  # some examples' coordinates or, for PCA, just the origin
    centres: Array | None = None  # of a GPLVM's kernels
    loadings: Array | None = None  # from those kernels to the scores
    encoder: Layers = field(default_factory=list)  # if any, fields are alike when this network finds them so
    columns: tuple[str, ...] = ()  # the values' names, if the examples were a table
    source: str = ""  # a digest of the examples and settings, which is the same on every machine

    @property
    def size(self) -> int:
        return int(self.anchors.shape[1])

    @cached_property
    def radius(self) -> float:
        """No plausible coordinate is larger."""
        return float(abs(self.anchors).max() + self.reach)

    @property
    def count(self) -> int:
        """Of the values in one field."""
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"LatentMap({self.method}: {' × '.join(map(str, self.shape))} values from {self.size} coordinates)"

    def _values(self, codes: Array) -> Array:
        scores = forward(self.decoder, codes)
        if self.centres is not None:
            scores = np.exp(-0.5 * squared_distances(scores, self.centres)) @ self.loadings
        return self.components.values(scores)

    def _seen(self, values: Array) -> Array:
        return (
            forward(self.encoder, self.components.scores(values)) if self.encoder else self.components.centred(values)
        )

    def decode(self, codes: Any) -> Array:
        """A field for (size,) coordinates, or a stack of fields for (m, size)."""
        codes = real_array(codes, "The coordinates")
        if codes.ndim not in (1, 2) or codes.shape[-1] != self.size:
            raise InputError(f"The coordinates have shape {codes.shape}. Give {self.size} for each field.")
        return self._values(np.atleast_2d(codes)).reshape(codes.shape[:-1] + self.shape)

    def _flat(self, fields: Any) -> tuple[Array, bool]:
        """(m, p) values, and whether one field was given by itself."""
        if self.columns and set(self.columns) <= set(map(str, getattr(fields, "columns", ()))):
            fields = fields.rename(columns=str)[list(self.columns)]
        values, forms = real_array(fields, "The fields"), (self.shape, (self.count,))
        if values.shape not in forms and values.shape[1:] not in forms:
            raise InputError(f"The fields have shape {values.shape}. Give each the examples' shape, {self.shape}.")
        if self.components.log and (values <= 0).any():
            raise InputError(
                f"A field has the value {values.min():g}, but the map works on logarithms, as its examples were all "
                "above 0. Correct the value, or learn the map with log=False."
            )
        return values.reshape(-1, self.count), values.shape in forms

    def encode(self, fields: Any) -> Array:
        """The coordinates whose field is most like each one given. For a decoded field, those that it came from."""
        values, is_one = self._flat(fields)
        codes, rows = np.empty((len(values), self.size)), np.arange(len(values))
        if self.method == "pca":
            # The projection is the answer, except where decoding would clip it.
            (weights, biases), parts = self.decoder[0], self.components
            codes[:] = np.linalg.solve(weights.T, (parts.scores(values) - biases).T).T
            rows = rows[np.isin(self._values(codes), [parts.low, parts.high]).any(axis=1)]
        known = self._seen(self._values(self.anchors))
        for block in blocks(len(rows), NUMBERS_PER_BLOCK // (max(self.count, 500) * STARTS * (self.size + 1))):
            codes[rows[block]] = self._nearest(self._seen(values[rows[block]]), known)
        return codes[0] if is_one else codes

    def _nearest(self, targets: Array, known: Array) -> Array:
        tries = min(STARTS, len(known))

        def residuals(codes: Array, rows: Indices) -> Array:
            return np.asarray(self._seen(self._values(codes)) - targets[rows // tries])

        # A curved map is not followed far beyond its examples, where it means nothing.
        edge = np.inf if self.method == "pca" else 1.5 * self.radius
        starts = self.anchors[np.argsort(squared_distances(targets, known))[:, :tries].ravel()]
        found = least_squares(residuals, starts, np.full(self.size, DIFFERENCE), (-edge, edge), 25, 1e-8)
        return np.asarray(found.X[found.squares.reshape(-1, tries).argmin(axis=1) + tries * np.arange(len(targets))])

    def gives(self, codes: Array, fields: Any) -> Mask:
        """Whether each field is the one that its (m, size) coordinates decode to, up to rounding."""
        centred = self.components.centred
        return np.asarray(np.linalg.norm(centred(self._values(codes)) - centred(self._flat(fields)[0]), axis=1) < SAME)

    def error(self, fields: Any) -> float:
        """What encoding and decoding lose of these fields: a root mean square, as a share of the examples' sd.

        It is of the logarithms, if the map works on those.
        """
        values, centred = self._flat(fields)[0], self.components.centred
        lost = centred(self._values(self.encode(values))) - centred(values)
        return float(np.sqrt(np.vecdot(lost, lost).mean()))

    def plausible(self, codes: Array) -> Array:
        """(m, size) coordinates, with those that are far from every example drawn in."""
        offsets = codes - self.anchors[self._tree.query(codes)[1]]
        beyond = 1 - 1 / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True) / self.reach, 1)
        return np.asarray(codes - beyond * offsets)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.anchors)

    def sample(self, count: int, seed: int = 0) -> Array:
        """Fields like the examples."""
        return self.decode(self.plausible(np.random.default_rng(seed).standard_normal((count, self.size))))

    @cached_property
    def state(self) -> dict[str, Any]:
        """Plain JSON values."""
        parts = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return dict(_stored(parts | {"components": vars(self.components)}))

    @staticmethod
    def from_state(state: Mapping[str, Any]) -> "LatentMap":
        try:
            parts = _restored(state)
            parts |= {"components": Components(**parts["components"])}
            restored = LatentMap(**parts | {name: tuple(parts[name]) for name in ("shape", "columns")})
            restored._seen(restored._flat(restored.decode(restored.plausible(restored.anchors[:1])))[0])
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise InputError("The stored latent map is damaged. Restore its file from a backup.") from error
        return restored


def _stored(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {"shape": list(value.shape), "float64": packed(value)}
    if isinstance(value, dict):
        return {key: _stored(item) for key, item in value.items()}
    return [_stored(item) for item in value] if isinstance(value, list | tuple) else value


def _restored(value: Any) -> Any:
    if isinstance(value, Mapping) and "float64" in value:
        return unpacked(value["float64"]).reshape(value["shape"])
    if isinstance(value, Mapping):
        return {key: _restored(item) for key, item in value.items()}
    return [_restored(item) for item in value] if isinstance(value, list) else value
