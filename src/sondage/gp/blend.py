"""Weighted members as one Gaussian process, with their mixture's mean and variance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, Self, TypeVar, cast

import numpy as np

from sondage.arrays import Array, Indices
from sondage.gp.differences import differenced
from sondage.gp.links import Affine
from sondage.gp.member import Data, Member, Source, View
from sondage.gp.output_warps import spread
from sondage.gp.process import link_from

Part = TypeVar("Part", bound=Source)


@dataclass(frozen=True, eq=False)
class BlendView:
    parts: Sequence[View]
    slopes: Array  # (q, m), each times the root of its weight
    gaps: Array  # (q, m), likewise
    mean: Array
    variance: Array
    # The members of a higher level all lean on one blend, and ask it the same things in turn.
    _last: list[tuple["BlendView", Array]] = field(default_factory=list)

    def covariance(self, other: "BlendView") -> Array:
        for asked, found in self._last[:1]:
            if asked.gaps is other.gaps:
                return found.copy()
        K = self.gaps.T @ other.gaps
        for mine, theirs, left, right in zip(self.parts, other.parts, self.slopes, other.slopes, strict=True):
            part = mine.covariance(theirs)
            part *= right
            part *= left[:, None]
            K += part
        # A copy with no memory of its own, or views that met each other would keep each other alive.
        self._last[:] = [(replace(other, parts=(), _last=[]), K)]
        return np.array(K)

    def take(self, rows: Indices | slice) -> "BlendView":
        parts = [part.take(rows) for part in self.parts]
        return BlendView(parts, self.slopes[:, rows], self.gaps[:, rows], self.mean[rows], self.variance[rows])


@dataclass(frozen=True, eq=False)
class BlendedSource(Generic[Part]):
    parts: Sequence[Part]
    weights: Array
    link: Affine
    _last: list[tuple[Array, BlendView]] = field(default_factory=list, init=False)

    def _moments(self, means: Sequence[Array], variances: Sequence[Array]) -> tuple[Array, Array, Array, Array]:
        """From the parts' latent moments: the slopes, gaps, mean and variance of a view."""
        each = [part.link.moments(m, v) for part, m, v in zip(self.parts, means, variances, strict=True)]
        centres, spreads = np.array(each).swapaxes(0, 1)
        centres, spreads = self.link.latent(centres), spreads / self.link.scale**2
        mean, roots = self.weights @ centres, np.sqrt(self.weights)[:, None]
        gaps = roots * (centres - mean)
        return roots * np.sqrt(spreads / variances), gaps, mean, self.weights @ spreads + (gaps**2).sum(axis=0)

    def at(self, X: Array) -> BlendView:
        for points, view in self._last[:1]:
            if np.array_equal(points, X):
                return view
        views = [part.at(X) for part in self.parts]
        view = BlendView(views, *self._moments([v.mean for v in views], [v.variance for v in views]))
        self._last[:] = [(X.copy(), view)]
        return view

    def _converted(self, z: Array, variance_of: Callable[[Part, Array], Array | float]) -> Array:
        """The mean of some latent variance of each part, in the blend's units, near latent values z."""
        total = np.zeros(len(z))
        for weight, part in zip(self.weights, self.parts, strict=True):
            own = part.link.latent(self.link.output(z)).clip(-30, 30)
            total += weight * variance_of(part, own) * np.exp(2 * (part.link.log_slope(own) - self.link.log_slope(z)))
        return total

    def noise(self, X: Array, z: Array, given: Array | None = None) -> Array:
        return self._converted(z, lambda part, own: part.noise(X, own, given))

    @cached_property
    def rounding(self) -> float:
        return float(self._converted(np.zeros(1), lambda part, _: part.rounding)[0])


@dataclass(frozen=True, eq=False)
class Blend(BlendedSource[Member]):
    data: Data

    @staticmethod
    def of(members: Sequence[Member], weights: Array, data: Data, link: Affine | None = None) -> "Blend":
        return Blend(members, weights / weights.sum(), link or Affine(float(data.y.mean()), spread(data.y)), data)

    @property
    def name(self) -> str:
        return self.parts[int(self.weights.argmax())].name

    @property
    def log_evidence(self) -> float:
        return float(np.logaddexp.reduce(np.log(self.weights) + [part.log_evidence for part in self.parts]))

    @property
    def flexibility(self) -> float:
        return float(self.weights @ [part.flexibility for part in self.parts])

    def gradients(self, X: Array) -> tuple[Array, Array]:
        return differenced(self.at, X, self.data.categorical)

    def _held_out(self, count: int | None) -> tuple[Array, Array, Array]:
        head, each = self.data.take(slice(count)), (part.held_out(count) for part in self.parts)
        means, variances = zip(*((mean[:count], variance[:count]) for mean, variance, _ in each), strict=True)
        return *self._moments(means, variances)[2:], self.noise(head.X, self.link.latent(head.y), head.noise)

    @cached_property
    def _all_held_out(self) -> tuple[Array, Array, Array]:
        return self._held_out(None)

    def held_out(self, count: int | None = None) -> tuple[Array, Array, Array]:
        return self._all_held_out if count is None or count >= len(self.data) else self._held_out(count)

    def condition(self, more: Data) -> Self:
        """The weights stay as they are."""
        return replace(self, parts=[part.condition(more) for part in self.parts], data=self.data.extend(more))

    def state(self) -> dict[str, Any]:
        parts = [part.state() for part in self.parts]
        return {"kind": "blend", "parts": parts, "weights": self.weights.tolist(), "link": vars(self.link)}

    @staticmethod
    def from_state(state: dict[str, Any], data: Data, load: Callable[[dict[str, Any], Data], Member]) -> "Blend":
        link = cast(Affine, link_from({"kind": "affine", **state["link"]}))
        return Blend.of([load(part, data) for part in state["parts"]], np.array(state["weights"], float), data, link)
