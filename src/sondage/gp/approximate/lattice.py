"""A Matérn field as a sparse precision matrix on a grid (Lindgren, Rue and Lindström, 2011).

The field solves (1 − Σᵢ∂ᵢ²/κᵢ²)^(α/2) f = white noise, which gives it the smoothness ν = α − d/2. With lumped masses C
and stiffnesses Gᵢ, the precision is c·K(C⁻¹K)^(α−1) for K = C + ΣᵢGᵢ/κᵢ². Between nodes it is a quadratic spline.
"""

from functools import reduce
from math import gamma, pi
from typing import Any

import numpy as np
from scipy.interpolate import BSpline
from scipy.sparse import csr_array, diags_array, kron
from scipy.sparse.linalg import splu
from scipy.special import stdtr

from sondage.arrays import Array

# The grid's edges reflect, so it goes on past the inputs' ranges in a few ever wider steps. By the number of inputs:
MARGINS = {1: 8, 2: 4, 3: 2}
MARGIN_WIDTH = 0.6
HIGHEST_ORDER = 3
# Past this ratio of the precision's largest eigenvalue to its smallest, its factors are mostly rounding.
WORST_CONDITION = 1e12
SHORTEST_LONGEST_LENGTH = 0.3


def factorised(matrix: Any) -> Any:
    """Without pivoting, SuperLU keeps the symmetry, and so the sparsity of a Cholesky factor."""
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})


def log_determinant(factors: Any) -> float:
    return float(np.log(abs(factors.U.diagonal())).sum())


class Lattice:
    """`side` nodes along each input of the unit cube, for the highest whole α that is no smoother than `nu`."""

    def __init__(self, side: int, inputs: int, nu: float) -> None:
        self.side, self.inputs, self.step = side, inputs, 1 / (side - 1)
        lowest = inputs // 2 + 1
        self.order = int(np.clip(nu + inputs / 2, lowest, HIGHEST_ORDER))
        while self.order > lowest and self.longest < SHORTEST_LONGEST_LENGTH:
            self.order -= 1
        margin = np.geomspace(self.step, max(MARGIN_WIDTH, 2 * self.step), MARGINS[inputs])
        margin = np.maximum(margin, self.step * np.arange(1, len(margin) + 1))
        self.nodes = np.concatenate([-margin[::-1], np.linspace(0, 1, side), 1 + margin])
        middles = (self.nodes[1:] + self.nodes[:-1]) / 2
        self.knots = np.concatenate([self.nodes[[0, 0]], middles, self.nodes[[-1, -1]]])
        self.reach = middles[0], middles[-1]

        gaps = np.diff(self.nodes)
        difference = diags_array([-1.0, 1.0], offsets=[0, 1], shape=(len(gaps), len(gaps) + 1))
        mass, stiffness = diags_array(abs(difference).T @ gaps / 2), difference.T @ diags_array(1 / gaps) @ difference
        self.mass = reduce(kron, [mass] * inputs).diagonal()
        self.stiffness = [reduce(kron, [stiffness if i == j else mass for j in range(inputs)]) for i in range(inputs)]

    def __len__(self) -> int:
        return len(self.mass)

    @property
    def nu(self) -> float:
        return self.order - self.inputs / 2

    @property
    def longest(self) -> float:
        """The longest length scale that the arithmetic can bear."""
        return float(self.step * np.sqrt(WORST_CONDITION ** (1 / self.order) * self.nu / (2 * self.inputs)))

    def precision(self, lengths: Array) -> tuple[Any, float]:
        """For a field of unit variance, and its log determinant."""
        rates = np.sqrt(2 * self.nu) / lengths
        K = diags_array(self.mass) + sum(part / rate**2 for part, rate in zip(self.stiffness, rates, strict=True))
        size = gamma(self.nu) / gamma(self.order) / (4 * pi) ** (self.inputs / 2) * rates.prod()
        Q = size * K.tocsr()
        for _ in range(self.order - 1):
            Q = Q @ (diags_array(1 / self.mass) @ K)
        determinant = self.order * log_determinant(factorised(K)) - (self.order - 1) * np.log(self.mass).sum()
        return Q, float(determinant + len(self) * np.log(size))

    def unresolved(self, lengths: Array) -> float:
        """The share of the variance in waves too short for the grid. A Matérn spectrum is Student's t."""
        return float(2 * stdtr(2 * self.nu, -pi * lengths / self.step).sum())

    def splines(self, U: Array) -> Any:
        """(n, nodes): each point as a sparse blend of the nodes. One beyond the grid is taken at its edge."""
        values, places = np.ones((len(U), 1)), np.zeros((len(U), 1), np.int32)
        for column in U.T:
            along = BSpline.design_matrix(column.clip(*self.reach), self.knots, 2)
            values = (values[:, :, None] * along.data.reshape(-1, 1, 3)).reshape(len(U), -1)
            places = (places[:, :, None] * len(self.nodes) + along.indices.reshape(-1, 1, 3)).reshape(len(U), -1)
        return csr_array((values.ravel(), places.ravel(), values.shape[1] * np.arange(len(U) + 1)), (len(U), len(self)))
