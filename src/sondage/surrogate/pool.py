"""Weighted members on scaled columns. Everything here is written against the member contract alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from sondage.arrays import Array, Indices, blocks
from sondage.errors import InputError
from sondage.gp.approximate.sizes import refuse_exact
from sondage.gp.linalg import square_root
from sondage.gp.links import Link
from sondage.gp.member import Data, Member, Source, View
from sondage.gp.output_warps import spread
from sondage.limits import MAX_EXACT_SITES
from sondage.surrogate.information import Information
from sondage.surrogate.mixture import Mixture

PAIRS_PER_BLOCK = 60_000
FEWEST_POINTS_PER_BLOCK = 128
# A weight of exactly zero could never recover under Bayes' rule.
SMALLEST_WEIGHT = 1e-300
IMPOSSIBLE_SDS = 20
MOST_WEIGHING_ROWS = 1000


@dataclass(frozen=True)
class Pool:
    members: Sequence[Member]
    weights: Array
    data: Data
    findings: Mapping[str, Any] = field(default_factory=dict)  # what the fit learnt besides, as plain JSON values

    @property
    def spread(self) -> float:
        """The output's scale."""
        return spread(self.data.y)

    @property
    def depths(self) -> tuple[int, ...]:
        """The fidelities that the pool knows, each as the number of levels that it lies below the top."""
        return (0,)

    def level(self, depth: int) -> "Pool":
        """The pool of one of those fidelities, which has not seen the runs above it."""
        return self

    def sources(self, depth: int) -> Sequence[Source]:
        """What each member expects of a run at one of those fidelities."""
        return self.members

    @property
    def rows(self) -> int:
        return sum(len(self.level(depth).data) for depth in self.depths)

    @property
    def groups(self) -> dict[str, list[int]]:
        """The positions of the members that share each name, as the draws of one sampler do."""
        groups: dict[str, list[int]] = {}
        for j, member in enumerate(self.members):
            groups.setdefault(member.name, []).append(j)
        return groups

    def keeping(self, kept: Sequence[int] | Indices) -> Self:
        weights = self.weights[kept]
        return replace(self, members=[self.members[j] for j in kept], weights=weights / weights.sum())

    def _blocks(self, X: Array) -> Iterator[slice]:
        return blocks(len(X), max(PAIRS_PER_BLOCK // self.rows, FEWEST_POINTS_PER_BLOCK))

    def _mixture(self, means: Array, variances: Array, depth: int = 0) -> Mixture:
        return Mixture(self.weights, [source.link for source in self.sources(depth)], means, variances)

    def predict(self, X: Array, noise: bool = False, depth: int = 0, threads: int = 1) -> Mixture:
        means, variances = np.empty((2, len(self.members), len(X)))
        sources, parts = self.sources(depth), list(self._blocks(X))

        def fill(block: slice) -> None:
            for j, source in enumerate(sources):
                view = source.at(X[block])
                means[j, block], variances[j, block] = view.mean, view.variance
                if noise:
                    variances[j, block] += source.noise(X[block], view.mean)

        if threads > 1 and parts:
            # The first use of a member solves for what the rest share.
            fill(parts.pop())
            with ThreadPoolExecutor(threads) as workers:
                list(workers.map(fill, parts))
        else:
            for block in parts:
                fill(block)
        return self._mixture(means, variances, depth)

    def held_out(self, count: int | None = None) -> Mixture:
        """Of every row, or of the first `count`."""
        return self._mixture(*np.swapaxes([held_out_measurements(member, count) for member in self.members], 0, 1))

    def gradient(self, X: Array) -> Array:
        """(m, d) derivatives of the mean."""
        total = np.zeros_like(X)
        for weight, member in zip(self.weights, self.members, strict=True):
            for block in self._blocks(X):
                view = member.at(X[block])
                # By Price's theorem, the mean's derivative by the latent variance is half of E[g″].
                for order, slope in enumerate(member.gradients(X[block]), start=1):
                    factor = member.link.expected_derivative(view.mean, view.variance, order) / order
                    total[block] += weight * factor[:, None] * slope
        return total

    def sample(self, X: Array, count: int, rng: np.random.Generator, depth: int = 0) -> Array:
        sources = self.sources(depth)
        links = [source.link for source in sources]
        return joint_draws(lambda j: sources[j].at(X), links, self.weights, (count, len(X)), rng)

    def information(self, reference: Array, depth: int = 0) -> Callable[[Array], Array]:
        """Gives runs at a fidelity their expected fall in the top level's mean squared error."""
        if depth not in self.depths:
            return lambda X: np.zeros(len(X))
        return Information(self.members, self.weights, reference, self.sources(depth))

    def measured(self, X: Array, y: Array, noise: Array | None = None) -> Data:
        """New rows. Where the pool's noise was given and theirs is not, they get the typical one."""
        if self.data.noise is not None and noise is None:
            noise = np.full(len(y), np.median(self.data.noise))
        return Data(X, y, noise, self.data.categorical)

    def condition(self, more: Data, depth: int = 0) -> Self:
        """Bayes' rule on the weights, and a Cholesky update of each member that can explain the results."""
        kept = [j for j, member in enumerate(self.members) if np.isfinite(member.link.latent(more.y)).all()]
        if not kept:
            raise InputError(
                f"No member can give results from {more.y.min():g} to {more.y.max():g}. Fit the model again."
            )
        members, data = [self.members[j] for j in kept], self.data.extend(more)
        if len(data) > MAX_EXACT_SITES and is_factorised([member.state() for member in members]):
            refuse_exact(data)
        log_weights = np.log(self.weights[kept]) + [joint_log_density(member, more) for member in members]
        weights = np.maximum(softmax(log_weights), SMALLEST_WEIGHT)
        members = [member.condition(more) for member in members]
        updated = replace(self, members=members, weights=weights, data=data)
        self._refuse_wreck(more.take(slice(MOST_WEIGHING_ROWS)), updated)
        return updated

    def _refuse_wreck(self, more: Data, updated: "Pool") -> None:
        """A result that contradicts an exact run beside it can only be met by wild swings everywhere else."""
        expected = self.predict(more.X, noise=True)
        surprise = abs(more.y - expected.mean) / expected.std
        if surprise.max() > IMPOSSIBLE_SDS:
            X = self.data.X[:64]
            probes = np.vstack([np.where(self.data.categorical, X, (X + np.roll(X, 1, axis=0)) / 2), X.round()])
            moved = abs(updated.predict(probes).mean - self.predict(probes).mean).max()
            if moved > max(0.3 * self.spread, 3 * abs(more.y - expected.mean).max()):
                worst = surprise.argmax()
                raise InputError(
                    f"The result {more.y[worst]:g} contradicts the model, which expects {expected.mean[worst]:g} "
                    f"± {expected.std[worst]:.2g} there. Fit the model again, so that it can learn the noise."
                )

    def believe(self, pending: Array, depth: int = 0) -> Self:
        """The pool as if the pending runs had given its own mean, with the weights frozen.

        Shrinking the covariances alone would leave the members disagreeing there, and batches would cluster.
        """
        if depth or not len(pending):
            return self
        mixture, members = self.predict(pending), []
        for member, mean, variance in zip(self.members, mixture.latent_means, mixture.latent_variances, strict=True):
            # A member is not dragged further than it could believe, or out of its link's range.
            reach = 3 * np.sqrt(variance)
            believed = member.link.output(member.link.latent(mixture.mean).clip(mean - reach, mean + reach))
            members.append(member.condition(self.measured(pending, believed)))
        return replace(self, members=members, data=self.data.extend(self.measured(pending, mixture.mean)))


def joint_draws(
    view_of: Callable[[int], View],
    links: Sequence[Link],
    weights: Array,
    shape: tuple[int, int],
    rng: np.random.Generator,
) -> Array:
    """(draws, points), each draw from one member."""
    draws, chosen = np.empty(shape), rng.choice(len(links), shape[0], p=weights)
    for j in np.unique(chosen):
        view = view_of(j)
        root = square_root(view.covariance(view))
        draws[chosen == j] = links[j].output(
            view.mean + rng.standard_normal(((chosen == j).sum(), root.shape[1])) @ root.T
        )
    return draws


def held_out_measurements(member: Member, count: int | None = None) -> tuple[Array, Array]:
    mean, variance, noise = member.held_out(count)
    return mean[:count], (variance + noise)[:count]


def is_factorised(state: Any) -> bool:
    """Whether any part of the member with this state holds a matrix of all its runs."""
    if isinstance(state, dict):
        return state.get("kind") in ("exact", "linked") or any(map(is_factorised, state.values()))
    return isinstance(state, list) and any(map(is_factorised, state))


def joint_log_density(member: Source, more: Data) -> float:
    """The density that a member gives to new results before it has seen them, in the output's units.

    Of very many, the leading ones are enough to settle the weights.
    """
    more = more.take(slice(MOST_WEIGHING_ROWS))
    view, z = member.at(more.X), member.link.latent(more.y)
    noise = member.noise(more.X, z, more.noise)
    variances, directions = np.linalg.eigh(view.covariance(view) + np.diag(noise))
    variances = variances.clip(noise.min())
    latent = -0.5 * (((z - view.mean) @ directions) ** 2 / variances + np.log(2 * np.pi * variances))
    return float(latent.sum() - member.link.log_slope(z).sum())
