"""Sets of pairs of points, as kernels see them: squared gaps input by input.

Two different categories are a gap of one apart. Kernels work element by element, so they serve every
layout: a rectangle between two sets, the flat list of distinct pairs within one set, and each point with itself.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from sondage.arrays import Array, Mask


class Pairs(ABC):
    A: Array  # the points that come first in a pair
    B: Array
    categorical: Mask

    @abstractmethod
    def on(self, columns: tuple[int, ...]) -> "Pairs":
        """The same pairs, seen in some of the inputs."""

    @abstractmethod
    def inner(self, F: Array, G: Array) -> Array:
        """For each pair, the inner product of its points' features: F for A, and G for B."""

    @abstractmethod
    def pull_inner(self, W: Array, F: Array, G: Array) -> tuple[Array, Array]:
        """From derivatives by the inner products to derivatives by F and by G."""

    def moved(self, by_first: Array, by_second: Array) -> Array:
        """From derivatives by A and by B to derivatives by the points."""
        return by_first + by_second

    @abstractmethod
    def differences(self) -> Array:
        """(d, ...) first point minus second."""

    @abstractmethod
    def gather(self, by_gap: Array) -> Array:
        """From derivatives by the gaps, (d, ...), to derivatives by the points, (m, d)."""

    @cached_property
    def gaps(self) -> Array:
        gaps = self.differences()
        if self.categorical.any():
            gaps[self.categorical] = gaps[self.categorical] != 0
        return gaps

    @cached_property
    def squares(self) -> Array:
        return self.gaps * self.gaps

    @cached_property
    def sizes(self) -> Array:
        return abs(self.gaps)

    def distance(self, weights: Array) -> Array:
        """Σᵢ weightᵢ gapᵢ²."""
        return weights @ self.squares

    def pull(self, by_square: Array) -> Array:
        """From derivatives by the squared gaps to derivatives by the points."""
        return self.gather(by_square * self.gaps) * (2.0 * ~self.categorical)


class Between(Pairs):
    """Every row of A with every row of B, shaped (m, m′). Derivatives are by A."""

    def __init__(self, A: Array, B: Array, categorical: Mask) -> None:
        self.A, self.B, self.categorical = A, B, categorical

    def on(self, columns: tuple[int, ...]) -> "Between":
        return Between(self.A[:, columns], self.B[:, columns], self.categorical.take(columns))

    def inner(self, F: Array, G: Array) -> Array:
        return F @ G.T

    def pull_inner(self, W: Array, F: Array, G: Array) -> tuple[Array, Array]:
        return W @ G, W.T @ F

    def moved(self, by_first: Array, by_second: Array) -> Array:
        return by_first

    def differences(self) -> Array:
        return np.ascontiguousarray(self.A.T)[:, :, None] - np.ascontiguousarray(self.B.T)[:, None, :]

    def gather(self, by_gap: Array) -> Array:
        return np.asarray(by_gap.sum(axis=2).T)

    def distance(self, weights: Array) -> Array:
        scale = np.sqrt(weights) * ~self.categorical
        total: Array = cdist(self.A * scale, self.B * scale, "sqeuclidean")
        for i in self.categorical.nonzero()[0]:
            total += weights[i] * (self.A[:, i, None] != self.B[:, i])
        return total


class Same(Pairs):
    """Each point with itself, shaped (m,): the diagonal of a kernel's matrix."""

    def __init__(self, X: Array, categorical: Mask) -> None:
        self.A, self.B, self.categorical = X, X, categorical

    def on(self, columns: tuple[int, ...]) -> "Same":
        return Same(self.A[:, columns], self.categorical.take(columns))

    def inner(self, F: Array, G: Array) -> Array:
        return np.asarray(np.vecdot(F, G))

    def pull_inner(self, W: Array, F: Array, G: Array) -> tuple[Array, Array]:
        return W[:, None] * G, W[:, None] * F

    def differences(self) -> Array:
        return np.zeros(self.A.shape[::-1])

    def gather(self, by_gap: Array) -> Array:
        return np.zeros(self.A.shape)


class Triangle:
    """The positions of the n(n − 1)/2 distinct pairs in the lower triangle of a Fortran-ordered matrix."""

    def __init__(self, n: int) -> None:
        self.n = n
        self.first, self.second = np.triu_indices(n, 1)
        self.flat = self.first * n + self.second

    def unpack(self, values: Array, diagonal: Array) -> Array:
        flat = np.zeros(self.n**2)
        flat[self.flat], flat[:: self.n + 1] = values, diagonal
        return flat.reshape(self.n, self.n).T

    def pack(self, matrix: Array) -> Array:
        return matrix.ravel("F").take(self.flat)

    @cached_property
    def incidence(self) -> csr_array:
        count = len(self.flat)
        places = np.append(self.first, self.second), np.tile(np.arange(count), 2)
        return csr_array((np.repeat([1.0, -1.0], count), places), shape=(self.n, count))


class Within(Pairs):
    """Each distinct pair of rows once, which halves the work of a likelihood."""

    def __init__(self, X: Array, triangle: Triangle, categorical: Mask) -> None:
        self.X, self.A, self.B, self.triangle, self.categorical = X, X, X, triangle, categorical
        self._subsets: dict[tuple[int, ...], Within] = {}

    def on(self, columns: tuple[int, ...]) -> "Within":
        if columns not in self._subsets:
            self._subsets[columns] = Within(self.X[:, columns], self.triangle, self.categorical.take(columns))
        return self._subsets[columns]

    def inner(self, F: Array, G: Array) -> Array:
        return (F @ G.T).take(self.triangle.flat)

    def pull_inner(self, W: Array, F: Array, G: Array) -> tuple[Array, Array]:
        lower = self.triangle.unpack(W, np.zeros(len(F)))
        return lower.T @ G, lower @ F

    def differences(self) -> Array:
        columns = np.ascontiguousarray(self.X.T)
        gaps = columns.repeat(np.arange(len(self.X))[::-1], axis=1)
        gaps -= columns.take(self.triangle.second, axis=1)
        return gaps

    def gather(self, by_gap: Array) -> Array:
        return np.asarray(self.triangle.incidence @ by_gap.T)
