"""Hamiltonian Monte Carlo, with a dense metric and paths of random length (Neal, 2011)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, exp, log

import numpy as np

from sondage.arrays import Array

# Gives minus the log density, which is infinite where it cannot be had, and its gradient.
Potential = Callable[[Array], tuple[float, Array]]
ACCEPTANCE = 0.75
PATH = (0.8, 2.6)  # in the metric's standard deviations
# Rounding noise in a likelihood is refused at any step size, which must not shrink for ever on that account.
SHORTEST_STEP = 1e-3


@dataclass(frozen=True)
class Point:
    place: Array
    energy: float
    gradient: Array


def root_of_inverse(curvature: Array) -> Array:
    values, vectors = np.linalg.eigh(curvature)
    return np.asarray(vectors / np.sqrt(values))


class Chains:
    """Several chains that share one step size and one metric, whose covariance is root·rootᵀ."""

    def __init__(
        self, potential: Potential, starts: Sequence[Array], root: Array, most_steps: int, rng: np.random.Generator
    ) -> None:
        self.potential, self.root, self.most_steps, self.rng = potential, root, most_steps, rng
        self.points = [Point(start, *potential(start)) for start in starts]
        self.step = len(root) ** -0.25

    def _move(self, start: Point) -> tuple[Point, float]:
        """The next point, and the chance that the proposal had."""
        step, momentum = self.step * self.rng.uniform(0.6, 1.2), self.rng.standard_normal(len(self.root))
        end, total, error = start, start.energy + 0.5 * momentum @ momentum, 0.0
        for _ in range(min(ceil(self.rng.uniform(*PATH) / step), self.most_steps)):
            momentum = momentum - 0.5 * step * (end.gradient @ self.root)
            place = end.place + step * (self.root @ momentum)
            end = Point(place, *self.potential(place))
            momentum -= 0.5 * step * (end.gradient @ self.root)
            if not (error := end.energy + 0.5 * momentum @ momentum - total) < 1000:
                return start, 0.0
        chance = exp(min(-error, 0))
        return end if self.rng.random() < chance else start, chance

    def run(self, count: int, tune: bool = False) -> tuple[Array, float]:
        """(chains, count, dimension) places, and the share of proposals accepted. Only untuned ones are draws."""
        places, chances = np.empty((len(self.points), count, len(self.root))), []
        for i in range(count):
            for j, point in enumerate(self.points):
                self.points[j], chance = self._move(point)
                places[j, i] = self.points[j].place
                chances.append(chance)
                if tune:
                    change = 2 * (chance - ACCEPTANCE) / (len(chances) + 3) ** 0.6
                    self.step = exp(min(max(log(self.step) + change, log(SHORTEST_STEP)), 0.4))
        return places, float(np.mean(chances))

    def learn_metric(self, places: Array) -> None:
        """The places' covariance, shrunk towards the present metric as far as they are few."""
        flat = places.reshape(-1, len(self.root))
        seen = np.atleast_2d(np.cov(np.linalg.solve(self.root, flat.T)))
        share = len(flat) / (len(flat) + 3 * len(seen))
        self.root = self.root @ np.linalg.cholesky(share * seen + (1 - share) * np.diag(0.9 * seen.diagonal() + 0.1))
