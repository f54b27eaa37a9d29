"""Uncertain inputs: set at will in a run, random in service. SciPy is imported when a law is first used."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.names import unknown
from sondage.space.inputs import Input, finite

# The unit interval spans this many standard deviations of a normal score.
SCORE_SPAN = 6.0
TAIL = 1e-12


class Uncertain(Input):
    """An input with a frozen `scipy.stats` law. Its column is the normal score, unless the law is bounded."""

    def __init__(self, law: Any) -> None:
        self.law = law
        if not hasattr(law, "dist") or not np.ndim(law.median()) == 0 or not np.isfinite(law.median()):
            raise InputError("The law has no valid parameters. Give it as in scipy.stats.norm(100, 15).")
        self.discrete = hasattr(law, "pmf")

    @staticmethod
    def named(distribution: str, parameters: dict[str, float]) -> "Uncertain":
        """The `scipy.stats` law of that name, with its shape parameters, `loc` and `scale`."""
        from scipy import stats

        kinds = stats.rv_continuous, stats.rv_discrete
        families = {name: family for name, family in vars(stats).items() if isinstance(family, kinds)}
        if distribution not in families:
            raise unknown(distribution, families, "distribution")
        try:
            return Uncertain(families[distribution](**parameters))
        except TypeError:
            needs = families[distribution].shapes or "no shape parameter"
            raise InputError(f"The law {distribution} takes {needs}, loc and scale, not {parameters}.") from None

    def __repr__(self) -> str:
        return f"{self.law.dist.name}({', '.join(f'{k}={v}' for k, v in self._parameters.items())})"

    @property
    def _parameters(self) -> dict[str, Any]:
        names = [*(self.law.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
        return dict(zip(names, self.law.args, strict=False)) | dict(self.law.kwds)

    @cached_property
    def _ends(self) -> tuple[float, float] | None:
        """The range that is scaled linearly, if normal scores do not suit the law."""
        low, high = self.law.ppf([1e-4, 1 - 1e-4]) if self.discrete else self.law.support()
        return (float(low), float(high if high > low else low + 1)) if math.isfinite(high - low) else None

    @property
    def expects(self) -> str:
        return f"a number that its law, {self!r}, can take"

    def encode(self, values: NDArray[Any]) -> Array:
        from scipy.special import ndtri_exp

        if self._ends:
            return np.asarray((values - self._ends[0]) / (self._ends[1] - self._ends[0]))
        with np.errstate(all="ignore"):
            below, above = self.law.logcdf(values), self.law.logsf(values)
        return np.asarray(0.5 + np.where(below < above, ndtri_exp(below), -ndtri_exp(above)) / SCORE_SPAN)

    def decode(self, column: Array) -> NDArray[Any]:
        from scipy.special import ndtr

        if self._ends:
            values = self._ends[0] + column.clip(0, 1) * (self._ends[1] - self._ends[0])
            return self.law.ppf(self.law.cdf(values + 0.5).clip(TAIL, 1 - TAIL)) if self.discrete else values  # type: ignore[no-any-return]
        score = (column - 0.5) * SCORE_SPAN
        tail = ndtr(-abs(score))
        return np.asarray(np.where(score < 0, self.law.ppf(tail), self.law.isf(tail)))

    def snap(self, column: Array) -> Array:
        return super().snap(column) if self._ends else column

    def draw(self, uniform: Array) -> Array:
        return self.encode(self.law.ppf(uniform.clip(TAIL, 1 - TAIL)))

    def cover(self, uniform: Array) -> Array:
        return self.snap(uniform)

    def slope(self, column: Array) -> Array:
        if self._ends:
            return np.full_like(column, 1 / (self._ends[1] - self._ends[0]))
        score = (column - 0.5) * SCORE_SPAN
        density_ratio = np.exp(self.law.logpdf(self.decode(column)) + score**2 / 2) * math.sqrt(2 * math.pi)
        return np.asarray(density_ratio / SCORE_SPAN)

    def state(self) -> dict[str, Any]:
        from scipy import stats

        name = self.law.dist.name
        if type(getattr(stats, name, None)) is not type(self.law.dist):
            raise InputError(f"The law {self!r} cannot be stored. Use one of scipy.stats' named distributions.")
        return {
            "kind": "law",
            "distribution": name,
            "parameters": {k: float(v) for k, v in self._parameters.items()},
        }


def _moments(mean: float, std: float | None, cov: float | None, positive: bool = False) -> tuple[float, float]:
    mean = finite(mean, "The mean")
    if (std is None) == (cov is None):
        raise InputError("Give a law either std or cov (the coefficient of variation), and not both.")
    std = finite(std, "std") if cov is None else abs(mean) * finite(cov, "cov")
    if std <= 0:
        raise InputError(f"The law's standard deviation comes to {std:g}. Give a std or cov that makes it above 0.")
    if positive and mean <= 0:
        raise InputError(f"The mean is {mean:g}, but this law takes only values above 0. Use Normal or Gumbel.")
    return mean, std


def Normal(mean: float, std: float | None = None, *, cov: float | None = None) -> Uncertain:
    mean, std = _moments(mean, std, cov)
    return Uncertain.named("norm", {"loc": mean, "scale": std})


def LogNormal(mean: float, std: float | None = None, *, cov: float | None = None) -> Uncertain:
    """By the mean and spread of the input itself, not of its logarithm."""
    mean, std = _moments(mean, std, cov, positive=True)
    log_variance = math.log1p((std / mean) ** 2)
    return Uncertain.named("lognorm", {"s": math.sqrt(log_variance), "scale": mean * math.exp(-log_variance / 2)})


def Gumbel(mean: float, std: float | None = None, *, cov: float | None = None) -> Uncertain:
    """The law of largest values, such as a yearly peak load."""
    mean, std = _moments(mean, std, cov)
    scale = std * math.sqrt(6) / math.pi
    return Uncertain.named("gumbel_r", {"loc": mean - np.euler_gamma * scale, "scale": scale})


def Weibull(mean: float, std: float | None = None, *, cov: float | None = None) -> Uncertain:
    """The two-parameter law of smallest values, such as a brittle strength."""
    from scipy.optimize import brentq

    mean, std = _moments(mean, std, cov, positive=True)
    target = math.log1p((std / mean) ** 2)
    power = brentq(lambda p: math.lgamma(1 + 2 * p) - 2 * math.lgamma(1 + p) - target, 0, 1 + target, xtol=1e-15)
    return Uncertain.named("weibull_min", {"c": 1 / power, "scale": mean / math.gamma(1 + power)})
