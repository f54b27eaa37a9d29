"""A pool for the top of several fidelities. Its `data` are that level's runs, and the cheaper ones are `below`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

import numpy as np
from scipy.special import softmax

from sondage.arrays import Array
from sondage.gp.blend import Blend
from sondage.gp.levels.contract import Footing, Tiered
from sondage.gp.levels.linked import Linked
from sondage.gp.levels.summed import Summed
from sondage.gp.links import Affine
from sondage.gp.member import Data, Source
from sondage.surrogate.pool import SMALLEST_WEIGHT, Pool, joint_log_density


def footing_of(pool: Pool, link: Affine | None = None) -> Footing:
    return Footing(Blend.of(pool.members, pool.weights, pool.data, link))


def tiered_from(state: dict[str, Any], data: Data, footing: Footing) -> Tiered:
    return (
        Linked.from_state(state, data, footing)
        if state["kind"] == "linked"
        else Summed.from_state(state, data, footing)
    )


@dataclass(frozen=True)
class Ladder(Pool):
    below: Pool = field(kw_only=True)
    footing: Footing = field(kw_only=True)
    gap: int = field(kw_only=True, default=1)  # more than 1 where the levels between have no result

    @property
    def _tiered(self) -> Sequence[Tiered]:
        return cast(Sequence[Tiered], self.members)

    @property
    def depths(self) -> tuple[int, ...]:
        return (0, *(self.gap + depth for depth in self.below.depths))

    def level(self, depth: int) -> Pool:
        return self.below.level(depth - self.gap) if depth else self

    def sources(self, depth: int) -> Sequence[Source]:
        return [member.below(self.depths.index(depth)) for member in self._tiered] if depth else self.members

    def _on(self, below: Pool, weights: Array) -> Self:
        footing = footing_of(below, self.footing.blend.link)
        members = [member.on(footing) for member in self._tiered]
        return replace(self, members=members, weights=weights, below=below, footing=footing)

    def condition(self, more: Data, depth: int = 0) -> Self:
        if not depth:
            return super().condition(more)
        log_weights = np.log(self.weights) + [joint_log_density(source, more) for source in self.sources(depth)]
        return self._on(self.below.condition(more, depth - self.gap), np.maximum(softmax(log_weights), SMALLEST_WEIGHT))

    def believe(self, pending: Array, depth: int = 0) -> Self:
        if depth and depth in self.depths and len(pending):
            return self._on(self.below.believe(pending, depth - self.gap), self.weights)
        return super().believe(pending, depth)
