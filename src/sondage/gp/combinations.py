"""Kernels made of kernels: sums, products, and a kernel that sees only some inputs."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial, reduce
from operator import mul

import numpy as np

from sondage.arrays import Array
from sondage.gp.kernels import Kernel, Uneven, all_but_one, is_uneven
from sondage.gp.pairs import NOT_ASKED, Pairs
from sondage.gp.priors import Prior, slices
from sondage.gp.pushes import Probe, Pullback, Pulled, Push, Pushed, TwoWay


def combined(pulls: Sequence[Pullback], pullback: Pullback, push: Callable[..., Pushed]) -> Pullback:
    """A kernel of kernels can push if they all can. `push` is handed their pushes first."""
    pushes = [pull.push for pull in pulls if isinstance(pull, TwoWay)]
    return TwoWay(pullback, partial(push, pushes)) if len(pushes) == len(pulls) else pullback


class OnInputs(Uneven):
    def __init__(self, kernel: Kernel, columns: tuple[int, ...]) -> None:
        self.kernel, self.columns, self.prior, self.uneven = kernel, columns, kernel.prior, is_uneven(kernel)

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        K, pull = self.kernel(theta, pairs.on(self.columns))

        def pullback(W: Array, points: bool) -> Pulled:
            by_theta, by_column = pull(W, points)
            if not points:
                return by_theta, NOT_ASKED
            by_point = np.zeros(pairs.A.shape)
            by_point[:, self.columns] = by_column
            return by_theta, by_point

        def push(pushes: list[Push], factor: Array | float, probe: Probe) -> Pushed:
            by_move = np.zeros(probe.moves.shape)
            by_theta, by_move[:, self.columns] = pushes[0](factor, probe.on(self.columns))
            return by_theta, by_move

        return K, combined([pull], pullback, push)


class Combination(Uneven):
    def __init__(self, kernels: Sequence[Kernel]) -> None:
        self.kernels, self.uneven = kernels, any(map(is_uneven, kernels))
        self.parts = slices(*(kernel.prior for kernel in kernels))
        self.prior = Prior.join(*(kernel.prior for kernel in kernels))

    def each(self, theta: Array, pairs: Pairs) -> list[tuple[Array, Pullback]]:
        return [kernel(theta[part], pairs) for kernel, part in zip(self.kernels, self.parts, strict=True)]


class Sum(Combination):
    """Σⱼaⱼkⱼ, with shares that sum to 1; θ = each kernel's own, then log a up to a constant."""

    def __init__(self, kernels: Sequence[Kernel]) -> None:
        super().__init__(kernels)
        self.prior = Prior.join(self.prior, Prior.of(len(kernels), 0, 3, -16, 16))

    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        terms, odds = self.each(theta, pairs), np.exp(theta[-len(self.kernels) :])
        shares = odds / odds.sum()
        K = shares[0] * terms[0][0]
        for share, (values, _) in zip(shares[1:], terms[1:], strict=True):
            K += share * values

        def pullback(W: Array, points: bool) -> Pulled:
            pulled = [[share * by for by in pull(W, points)] for share, (_, pull) in zip(shares, terms, strict=True)]
            by_share = np.array([np.vdot(values, W) for values, _ in terms])
            by_theta = np.concatenate([*(by for by, _ in pulled), shares * (by_share - shares @ by_share)])
            return by_theta, np.sum([by for _, by in pulled], axis=0)

        def push(pushes: list[Push], factor: Array | float, probe: Probe) -> Pushed:
            by_parts, by_moves = zip(
                *(each(s * factor, probe) for s, each in zip(shares, pushes, strict=True)), strict=True
            )
            by_share = shares[:, None] * probe.times(np.array([factor * (values - K) for values, _ in terms]))
            return np.concatenate([*by_parts, by_share]), np.sum(by_moves, axis=0)

        return K, combined([pull for _, pull in terms], pullback, push)


class Times(Combination):
    def __call__(self, theta: Array, pairs: Pairs) -> tuple[Array, Pullback]:
        factors, pulls = zip(*self.each(theta, pairs), strict=True)
        others = cache(lambda: all_but_one(np.array(factors)))

        def pullback(W: Array, points: bool) -> Pulled:
            pulled = [pull(W * rest, points) for rest, pull in zip(others(), pulls, strict=True)]
            return np.concatenate([by for by, _ in pulled]), np.sum([by for _, by in pulled], axis=0)

        def push(pushes: list[Push], factor: Array | float, probe: Probe) -> Pushed:
            pushed = [each(factor * rest, probe) for rest, each in zip(others(), pushes, strict=True)]
            return np.concatenate([by for by, _ in pushed]), np.sum([by for _, by in pushed], axis=0)

        return reduce(mul, factors), combined(pulls, pullback, push)


def leaves(kernel: Kernel, columns: tuple[int, ...], start: int = 0) -> Iterator[tuple[Kernel, tuple[int, ...], int]]:
    """Each plain kernel, with the inputs that it sees and the place where its hyperparameters begin."""
    if isinstance(kernel, Combination):
        for inner, part in zip(kernel.kernels, kernel.parts, strict=True):
            yield from leaves(inner, columns, start + part.start)
    elif isinstance(kernel, OnInputs):
        yield kernel.kernel, kernel.columns, start
    else:
        yield kernel, columns, start
