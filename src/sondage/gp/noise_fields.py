"""Noise that varies over the inputs: its log variance is a smooth random field, written in a few basis functions."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from sondage.arrays import Array
from sondage.gp.member import Data
from sondage.gp.priors import Prior
from sondage.limits import MAX_CHOICES

SPREAD = 2.0  # of the log variance's slowest wave
MOST_INTERACTING_INPUTS = 3


class NoiseField:
    """Cosines of each number, products of the slowest ones, and a step for each category. It is flat past the ranges.

    `options` counts the categories of each input, and is 0 for a number.
    """

    def __init__(self, options: Sequence[int]) -> None:
        self.options = [int(count) for count in options]
        if not all(0 <= count <= MAX_CHOICES for count in self.options):
            raise ValueError("counts of categories out of range")
        self.numeric = np.flatnonzero(np.equal(options, 0))
        self.orders = np.arange(1, 1 + max(2, 6 // max(len(self.numeric), 1)))
        few = len(self.numeric) <= MOST_INTERACTING_INPUTS
        self.products = list(combinations(range(len(self.numeric) * few), 2))
        waves = np.tile(SPREAD * self.orders**-1.5, len(self.numeric))
        spreads = np.concatenate([waves, np.full(len(self.products) + sum(options), SPREAD / 2)])
        self.prior = replace(Prior.of(len(spreads), 0, 1, -12, 12), spread=spreads)

    @staticmethod
    def of(data: Data) -> "NoiseField":
        return NoiseField(np.where(data.categorical, data.X.max(axis=0) + 1, 0).astype(int).tolist())

    def __call__(self, X: Array) -> Array:
        """(m, len(prior)) values of the basis."""
        waves = np.cos(np.pi * X[:, self.numeric, None].clip(0, 1) * self.orders)
        products = [waves[:, i, :1] * waves[:, j, :1] for i, j in self.products]
        steps = [X[:, [i]] == np.arange(count) for i, count in enumerate(self.options)]
        return np.hstack([waves.reshape(len(X), waves.shape[1] * len(self.orders)), *products, *steps])
