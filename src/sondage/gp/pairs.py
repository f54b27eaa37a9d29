"""Sets of pairs of points, as kernels see them: squared gaps input by input.

Two different categories are a gap of one apart. Kernels work element by element, so they serve every
layout: a rectangle between two sets, the flat list of distinct pairs within one set, and each point with itself.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from math import prod

import numpy as np
from scipy.linalg import blas
from scipy.spatial.distance import cdist, pdist

from sondage.arrays import Array, Mask

NOT_ASKED = np.zeros(())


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

    def pull_distance(self, by_distance: Array, points: bool) -> tuple[Array, Array]:
        """Derivatives by the weights and, if asked, by the points as if every weight were 1."""
        by_weight = self.squares.reshape(len(self.categorical), -1) @ by_distance.ravel()
        return by_weight, self.pull(by_distance) if points else NOT_ASKED

    @abstractmethod
    def along(self, direction: Array) -> Array:
        """Σᵢ directionᵢ gapᵢ."""

    def pull_along(self, by_gap: Array) -> tuple[Array, Array]:
        """Derivatives by the direction, and by each point's place along it."""
        return self.gaps.reshape(len(self.categorical), -1) @ by_gap.ravel(), self.gather(by_gap[None])[:, 0]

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

    def along(self, direction: Array) -> Array:
        return np.subtract.outer(self.A @ direction, self.B @ direction)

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
        return np.zeros((len(self.A), len(by_gap)))

    def along(self, direction: Array) -> Array:
        return np.zeros(len(self.A))


class Triangle:
    """The positions of the n(n − 1)/2 distinct pairs in the lower triangle of a Fortran-ordered matrix."""

    def __init__(self, n: int) -> None:
        self.n = n
        first, self.second = np.triu_indices(n, 1)
        self.flat, self.counts = first * n + self.second, np.arange(n)[::-1].copy()

    def unpack(self, values: Array, diagonal: Array | float) -> Array:
        flat = np.zeros(self.n**2)
        flat[self.flat], flat[:: self.n + 1] = values, diagonal
        return flat.reshape(self.n, self.n).T

    def pack(self, matrix: Array) -> Array:
        return matrix.ravel("F").take(self.flat)

    def differences(self, rows: Array) -> Array:
        """From (..., n) values at the points to first minus second."""
        gaps = rows.repeat(self.counts, axis=-1)
        gaps -= rows.take(self.second, axis=-1)
        return gaps

    def times(self, values: Array, rows: Array) -> Array:
        """Each of the (k, n) rows times the symmetric matrix of these values, whose diagonal is zero."""
        return np.asarray(blas.dsymm(1.0, self.unpack(values, 0.0), rows.T, lower=True).T)

    def each_times(self, stack: Array, vector: Array, mirror: float = 1.0) -> Array:
        """Each matrix of a (..., pairs) stack times one vector. With a `mirror` of −1 they are antisymmetric.

        The list of pairs is what BLAS calls a packed triangle, of one row less.
        """
        n, flat = self.n, stack.reshape(-1, len(self.flat) or 1)
        products, head, tail = np.zeros((prod(stack.shape[:-1]), n)), mirror * vector[:-1], vector[1:]
        for product, values in zip(products, flat, strict=n > 1):
            product[:-1] = blas.dtpmv(n - 1, values, tail, lower=True, trans=True)
            product[1:] += blas.dtpmv(n - 1, values, head, lower=True)
        return products.reshape(*stack.shape[:-1], n)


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
        lower = self.triangle.unpack(W, 0.0)
        return lower.T @ G, lower @ F

    @cached_property
    def columns(self) -> Array:
        """(d, n) inputs, centred so that sums of products lose fewer digits."""
        return np.ascontiguousarray(self.X.T) - 0.5

    @cached_property
    def categories(self) -> "Within | None":
        return self.on(tuple(self.categorical.nonzero()[0])) if self.categorical.any() else None

    def differences(self) -> Array:
        return self.triangle.differences(np.ascontiguousarray(self.X.T))

    def gather(self, by_gap: Array) -> Array:
        return self.triangle.each_times(by_gap, np.ones(len(self.X)), -1.0).T

    # The rest do without a stack of gaps, which an input warp would have to build anew at every step of a fit.

    def distance(self, weights: Array) -> Array:
        total: Array = pdist(self.X * (np.sqrt(weights) * ~self.categorical), "sqeuclidean")
        return total + weights[self.categorical] @ self.categories.squares if self.categories else total

    def pull_distance(self, by_distance: Array, points: bool) -> tuple[Array, Array]:
        sums = self.triangle.times(by_distance, np.concatenate([self.columns, np.ones((1, len(self.X)))]))
        half = sums[-1] * self.columns - sums[:-1]
        by_weight = np.vecdot(half, self.columns)
        if self.categories:
            by_weight[self.categorical], half[self.categorical] = self.categories.squares @ by_distance, 0
        return by_weight, 2 * half.T

    def along(self, direction: Array) -> Array:
        return self.triangle.differences(self.X @ direction)

    def pull_along(self, by_gap: Array) -> tuple[Array, Array]:
        by_place = self.gather(by_gap)
        return self.columns @ by_place, by_place
