"""Uncertain inputs: set at will in a run, random in service. SciPy is imported when a law is first used."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.names import unknown
from sondage.space.inputs import Real, crowded, finite
from sondage.space.kind import Input

# The unit interval spans this many standard deviations of a normal score.
SCORE_SPAN = 6.0
TAIL = 1e-12
# Beyond this, the tail's probability is too small for a float.
FARTHEST_SCORE = 37.0


class Uncertain(Input):
    """An input with a frozen `scipy.stats` law. Its column is the normal score, unless the law is bounded."""

    def __init__(self, law: Any) -> None:
        self.law = law
        with np.errstate(invalid="ignore"):
            median = law.median() if hasattr(law, "dist") else np.nan
        if np.ndim(median) or not np.isfinite(median):
            what = repr(self) if hasattr(law, "dist") else getattr(law, "name", "given")
            raise InputError(f"The law {what} has no valid parameters. Give it as in scipy.stats.norm(100, 15).")

    @property
    def counts(self) -> bool:
        return hasattr(self.law, "pmf")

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
        names = [*(getattr(self.law.dist, "shapes", None) or "").replace(",", " ").split(), "loc", "scale"]
        return dict(zip(names, self.law.args, strict=False)) | dict(self.law.kwds)

    @cached_property
    def _range(self) -> Real | None:
        """The range that stands for the law, if normal scores do not suit it."""
        start, median, end = self.law.ppf([1e-4, 0.5, 1 - 1e-4]).tolist()
        if self.counts:
            return Real(start, end if end > start else start + 1)
        low, high = map(float, self.law.support())
        # Bounds far beyond the bulk of the law would send most runs where it never goes.
        if not high - low < 2 * (end - start):
            return None
        return Real(low, high, log=crowded(low, median, high))

    @property
    def bounded(self) -> bool:
        """Whether the unit interval holds every value that the law can take."""
        return self._range is not None and not self.counts

    @property
    def expects(self) -> str:
        return f"a number that its law, {self!r}, can take"

    def encode(self, values: NDArray[Any]) -> Array:
        from scipy.special import ndtri_exp

        if self._range:
            return self._range.encode(values)
        with np.errstate(all="ignore"):
            below, above = self.law.logcdf(values), self.law.logsf(values)
        # The very end of the support, such as no wind at all, is possible but has no finite score.
        tail, (low, high) = np.minimum(below, above), self.law.support()
        tail[np.isinf(tail) & np.isfinite(values) & (low <= values) & (values <= high)] = math.log(TAIL)
        return np.asarray(0.5 + np.where(below < above, 1, -1) * ndtri_exp(tail) / SCORE_SPAN)

    def decode(self, column: Array) -> NDArray[Any]:
        from scipy.special import ndtr

        if self._range:
            values = self._range.decode(column)
            return self._nearest_outcomes(values) if self.counts else values
        score = (column - 0.5) * SCORE_SPAN
        tail = ndtr(-abs(score))
        return np.asarray(np.where(score < 0, self.law.ppf(tail), self.law.isf(tail)))

    def _nearest_outcomes(self, values: Array) -> NDArray[Any]:
        share = self.law.cdf(values + 1e-9 * abs(values).clip(max=1))
        below, above = (self.law.ppf((share + nudge).clip(TAIL, 1 - TAIL)) for nudge in (-1e-10, 1e-10))
        nearest = np.where(values - below <= above - values, below, above)
        return np.asarray(nearest, np.int64 if (nearest % 1 == 0).all() else float)

    def snap(self, column: Array) -> Array:
        return super().snap(column) if self._range else column

    def draw(self, uniform: Array) -> Array:
        return self.encode(self.law.ppf(uniform.clip(TAIL, 1 - TAIL)))

    def from_scores(self, scores: Array) -> Array:
        if self._range:
            return super().from_scores(scores)
        return np.asarray(0.5 + scores.clip(-FARTHEST_SCORE, FARTHEST_SCORE) / SCORE_SPAN)

    def cover(self, uniform: Array) -> Array:
        return self.snap(uniform)

    def _log_density(self, column: Array) -> Array:
        values = self.decode(column.clip(1e-4, 1 - 1e-4))
        density = self.law.logpmf(values) if self.counts else self.law.logpdf(values) - np.log(self.slope(column))
        return np.asarray(density.clip(-1e4))

    @cached_property
    def _peak(self) -> float:
        return float(self._log_density(np.linspace(0, 1, 2001)).max())

    def surprise(self, column: Array) -> Array:
        if not self._range:
            return (column - 0.5) * SCORE_SPAN
        return np.asarray(np.sqrt(2 * (self._peak - self._log_density(column)).clip(0)).round(7))

    def slope(self, column: Array) -> Array:
        if self._range:
            return self._range.slope(column)
        score = (column - 0.5) * SCORE_SPAN
        density_ratio = np.exp(self.law.logpdf(self.decode(column)) + score**2 / 2) * math.sqrt(2 * math.pi)
        return np.asarray(density_ratio / SCORE_SPAN)

    def state(self) -> dict[str, Any]:
        from scipy import stats

        name = self.law.dist.name
        if type(getattr(stats, name, None)) is not type(self.law.dist):
            raise InputError(f"The law {self!r} cannot be stored. Use one of scipy.stats' named distributions.")
        parameters = {key: float(value) for key, value in self._parameters.items()}
        return {"kind": "law", "distribution": name, "parameters": parameters}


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
