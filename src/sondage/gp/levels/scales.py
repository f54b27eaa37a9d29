"""The scale on which a level is compared with the one below: their outputs, or the logarithms of those."""

from dataclasses import dataclass
from math import sqrt
from typing import Any, cast

import numpy as np

from sondage.arrays import Array
from sondage.gp.links import Affine, Exponential, Link
from sondage.gp.output_warps import keeps_one_sign, spread
from sondage.gp.process import link_from, link_state


def share_one_sign(y: Array, lower_y: Array) -> bool:
    return keeps_one_sign(np.append(y, lower_y))


@dataclass(frozen=True)
class Scales:
    link: Link  # of the upper level
    lower: Affine  # of the blend below
    size: float  # of the upper level's latent variation
    equal: float  # the slope by u at which the two outputs are equal
    unit: float = 1.0  # for logarithms: the typical size of the cheap output,
    least: float = 0.0  # and the smallest that a prediction of it is believed to be

    @staticmethod
    def around(y: Array, lower_y: Array, lower: Affine, logarithmic: bool) -> "Scales":
        values, lower_values = (np.log(abs(each)) if logarithmic else each for each in (y, lower_y))
        # A few results say little of their own spread, so the level below counts as one more.
        own, cheap = float(values.var()), spread(lower_values)
        size = sqrt(own + min(cheap**2, 100 * own) / len(y)) if np.ptp(y) else cheap
        if not logarithmic:
            return Scales(Affine(float(y.mean()), size), lower, 1.0, lower.scale / size)
        link = Exponential(0.0, float(np.exp(values.mean())), float(np.sign(y[0])))
        return Scales(link, lower, size, cheap, float(np.exp(lower_values.mean())), 0.5 * float(abs(lower_y).min()))

    def u(self, mean: Array, variance: Array) -> Array:
        """The level below in standard units. A logarithm is lowered so that doubt does not raise the output's mean."""
        if not self.least:
            return mean
        lowered = (
            np.log(self._distance(mean) / self.unit) - 0.5 * variance * (self.equal * self.stretch(mean, variance)) ** 2
        )
        return np.asarray(self.link.bend * lowered / self.equal)

    def stretch(self, mean: Array, variance: Array) -> Array:
        """du by the latent mean. A logarithm's is held down where the output may be near zero."""
        if not self.least:
            return np.ones(len(mean))
        return np.asarray(1 / self.equal / np.sqrt((self._distance(mean) / self.lower.scale) ** 2 + 4 * variance))

    def _distance(self, mean: Array) -> Array:
        return np.maximum(self.link.bend * self.lower.output(mean), self.least)

    def factor(self, u: Array) -> tuple[Array, float]:
        """What a varying ρ multiplies, and its slope by u: the cheap output from its true zero, of mean square 1."""
        centre, scale = (0.0, 1.0) if self.least else (self.lower.centre, self.lower.scale)
        return (centre + scale * u) / np.hypot(centre, scale), float(scale / np.hypot(centre, scale))

    def state(self) -> dict[str, Any]:
        return {**vars(self), "link": link_state(self.link), "lower": vars(self.lower)}

    @staticmethod
    def from_state(state: dict[str, Any]) -> "Scales":
        figures = {key: float(value) for key, value in state.items() if key not in ("link", "lower")}
        lower = cast(Affine, link_from({"kind": "affine", **state["lower"]}))
        return Scales(link_from(state["link"]), lower, **figures)
