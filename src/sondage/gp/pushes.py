"""Pushing forward: how K·α answers a change of each hyperparameter, which gives a likelihood its curvature.

With P the precision of the residuals, ½(∂K·α)ᵀP(∂K·α) is the average of the observed and the expected information
(Gilmour, Thompson and Cullis, 1995). It costs no more than a gradient, and spares most of a search's steps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sondage.arrays import Array
from sondage.gp.linalg import orthonormalise
from sondage.gp.pairs import Within

Pulled = tuple[Array, Array]
Pullback = Callable[[Array, bool], Pulled]
# (p, n) by the kernel's hyperparameters, and (k, d, n) by each move of each input.
Pushed = tuple[Array, Array]
ALONE = 1.0  # the factor of a kernel that is no part of another


@dataclass(frozen=True)
class Probe:
    pairs: Within
    alpha: Array  # (n,)
    moves: Array  # (k, d, n): how each input of each point moves with each of the warp's k parameters for that input

    def on(self, columns: tuple[int, ...]) -> "Probe":
        return Probe(self.pairs.on(columns), self.alpha, self.moves[:, columns])

    def times(self, stack: Array) -> Array:
        """Each symmetric matrix of a stack of pairs, times α."""
        return self.pairs.triangle.each_times(stack, self.alpha)

    @cached_property
    def _gaps_of_moves(self) -> Array:
        return self.pairs.triangle.differences(self.moves) * (2 * self.pairs.gaps)

    def by_squares(self, stack: Array) -> Array:
        """The answer to the moves, given dK by each input's squared gap."""
        return self.times(stack * self._gaps_of_moves)

    def by_distance(self, slope: Array, places: Array, moves: Array) -> Array:
        """Σⱼ slopeᵢⱼ·2(qᵢ − qⱼ)(fᵢ − fⱼ)·αⱼ for (d, n) or (1, n) places q and (k, d, n) moves f, by matrix products."""
        weighted, count = self.alpha * moves, moves.shape[0] * moves.shape[1]
        parts = (
            self.alpha[None],
            self.alpha * places,
            weighted.reshape(count, -1),
            (weighted * places).reshape(count, -1),
        )
        rows = self.pairs.triangle.times(slope, np.concatenate(parts))
        by_move, by_both = rows[1 + len(places) :].reshape(2, *moves.shape)
        return np.asarray(2 * (moves * (places * rows[0] - rows[1 : 1 + len(places)]) - places * by_move + by_both))


Push = Callable[[Array | float, Probe], Pushed]


@dataclass(frozen=True)
class TwoWay:
    """A pullback that can also push. What multiplies the kernel, a number or one for each pair, is `push`'s factor."""

    pull: Pullback
    push: Push

    def __call__(self, W: Array, points: bool) -> Pulled:
        return self.pull(W, points)


def average_information(whitened: Array, terms: int, variance_is_solved: bool) -> Array:
    """½aᵀPa, less what the trend and σ² take up. The columns are the trend's terms, the answers a, and the results."""
    answers, solved = whitened[:, terms:-1], whitened[:, [*range(terms), *[-1] * variance_is_solved]]
    if solved.size:
        basis = orthonormalise(solved)[0]
        answers = answers - basis @ (basis.T @ answers)
    return np.asarray(0.5 * answers.T @ answers)
