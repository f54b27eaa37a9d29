"""Linked levels against one block covariance over all levels, solved in a single step."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sondage as sd
from sondage.gp.levels.fitting import likelihood
from sondage.gp.levels.linked import Runs
from sondage.gp.levels.relation import Relation
from tests.gp.textbook import correlation, differences
from tests.surrogate.helpers import design

UNIT = {"x1": (0, 1), "x2": (0, 1)}
NUMERIC = np.zeros(2, bool)
PROBES = design(7, seed=9)


def truth(X, level):
    cheap = np.sin(5 * X[:, 0]) + X[:, 1] ** 2 + 2
    return cheap * (1 + 0.3 * level * X[:, 1]) + 0.2 * level * np.cos(3 * X[:, 0] + level)


def fitted(runs, spec, nested=False, noise=0.05, seed=0):
    Xs = [design(runs[0], seed=seed)[:n] if nested else design(n, seed=seed + i) for i, n in enumerate(runs)]
    y = np.concatenate([truth(X, level) for level, X in enumerate(Xs)])
    levels = np.repeat(np.arange(len(runs)), runs)
    return sd.fit(np.vstack(Xs), y, fidelity=levels, pool=spec, weights="evidence", noise=noise, inputs=UNIT)


class Block:
    """Kennedy and O'Hagan's joint prior, in the output's units, with a flat prior on each level's constant."""

    def __init__(self, model):
        self.pools = [model.pool.level(depth) for depth in model.pool.depths[::-1]]
        self.members = [pool.members[0] for pool in self.pools]

    def lower_mean(self, level, X):
        return self.pools[level - 1].predict(X).mean

    def own(self, level, A, B):
        member = self.members[level]
        if level == 0:
            process = member.process
            K = correlation(process.spec, process.kernel_theta, [], A, B, NUMERIC)
            return member.link.scale**2 * process.variance * K
        relation, lower = member.relation, member.relation.scales.lower
        theta = {name: member.theta[part] for name, part in relation.parts.items()}
        a, b = (self.lower_mean(level, X) for X in (A, B))
        u, v = lower.latent(a), lower.latent(b)
        K = np.exp(theta["slope"]) * np.outer(u, v)
        K += np.exp(theta["own"]) * correlation(relation.spec, theta["own kernel"], [], A, B, NUMERIC)
        if relation.spec.coupling != "linear":
            along = np.outer(a, b) / (lower.centre**2 + lower.scale**2)
            if relation.spec.coupling == "nonlinear":
                along = np.exp(-0.5 * (np.subtract.outer(u, v) / np.exp(theta["lean length"])) ** 2)
            K += np.exp(theta["lean"]) * along * correlation(relation.spec, theta["lean kernel"], [], A, B, NUMERIC)
        return member.link.scale**2 * K

    def rho(self, level, X):
        member = self.members[level]
        return member.at(X).slopes * member.link.scale / member.relation.scales.lower.scale

    def reach(self, source, level, X):
        """How much of one level's own part shows at another."""
        return np.prod(
            [np.ones(len(X)) * (source <= level), *(self.rho(t, X) for t in range(source + 1, level + 1))], 0
        )

    def prior(self, first, second):
        (s, A), (t, B) = first, second
        return sum(np.outer(self.reach(r, s, A), self.reach(r, t, B)) * self.own(r, A, B) for r in range(min(s, t) + 1))

    def offset(self, level, X):
        if level == 0:
            return np.zeros(len(X))
        lower = self.lower_mean(level, X)
        return lower + self.rho(level, X) * (self.offset(level - 1, X) - lower)

    def terms(self, level, X):
        return np.transpose([self.reach(source, level, X) for source in range(len(self.pools))])

    def posterior(self, first, second):
        """The mean at the first (level, points), and its covariance with the second."""
        sets = [(level, pool.data.X) for level, pool in enumerate(self.pools)]
        K = np.block([[self.prior(a, b) for b in sets] for a in sets])
        K += np.diag(np.concatenate([pool.data.noise**2 for pool in self.pools]))
        F = np.vstack([self.terms(*each) for each in sets])
        system = np.block([[K, F], [F.T, np.zeros((F.shape[1],) * 2)]])
        left, right = (np.hstack([*(self.prior(p, b) for b in sets), self.terms(*p)]) for p in (first, second))
        y = np.concatenate([*(p.data.y - self.offset(*s) for p, s in zip(self.pools, sets, strict=True)), 0 * F[0]])
        mean = self.offset(*first) + left @ np.linalg.solve(system, y)
        return mean, self.prior(first, second) - left @ np.linalg.solve(system, right.T)


@pytest.mark.parametrize("coupling", ["linear", "varying", "nonlinear"])
@pytest.mark.parametrize("runs", [[14, 2], [12, 7, 3]])
def test_every_level_matches_the_block_covariance_on_noisy_designs_that_are_not_nested(coupling, runs):
    model = fitted(runs, sd.GP(coupling=coupling))
    block, top, other = Block(model), len(runs) - 1, design(4, seed=5)
    member = model.pool.members[0]
    for level in range(len(runs)):
        mean, covariance = block.posterior((level, PROBES), (level, PROBES))
        found = model.predict(PROBES, fidelity=level)
        np.testing.assert_allclose(found.mean, mean, atol=1e-7)
        np.testing.assert_allclose(found.variance, covariance.diagonal(), atol=1e-7)
        source = model.pool.sources(top - level)[0]
        across = source.at(PROBES).covariance(member.at(other)) * source.link.scale * member.link.scale
        expected = block.posterior((level, PROBES), (top, other))[1]
        np.testing.assert_allclose(across, expected, atol=1e-7)
        gains = (expected**2).mean(axis=1) / (covariance.diagonal() + 0.05**2)
        np.testing.assert_allclose(model.value_of_information(PROBES, other, fidelity=level), gains, rtol=2e-3)


@pytest.mark.parametrize("coupling", ["linear", "varying", "nonlinear"])
def test_rho_is_the_slope_of_the_level_by_the_one_below(coupling):
    member = fitted([20, 9], sd.GP(coupling=coupling), nested=True, noise=0).pool.members[0]
    relation, view, runs = member.relation, member.at(PROBES), member._runs

    def mean(shift):
        points = replace(view.points, u=view.points.u + shift)
        return (
            relation.equal * points.u
            + relation.covariance(member.theta, points, runs.points).K @ member._solved[0].alpha
        )

    np.testing.assert_allclose(view.slopes, (mean(1e-4) - mean(-1e-4)) / 2e-4, rtol=1e-4)


@pytest.mark.parametrize("coupling", ["linear", "varying"])
@pytest.mark.parametrize("nested", [True, False])
def test_the_coupled_and_recursive_schemes_agree_on_nested_designs_only(coupling, nested):
    specs = [sd.GP("matern32", coupling=coupling, scheme=scheme) for scheme in ("coupled", "recursive")]
    coupled, recursive = (fitted([16, 9, 5], spec, nested, noise=0).predict(PROBES) for spec in specs)
    agree = np.allclose(coupled.mean, recursive.mean, atol=1e-5) and np.allclose(coupled.std, recursive.std, rtol=1e-3)
    assert agree == nested


@pytest.mark.parametrize("coupling", ["linear", "varying", "nonlinear", "none"])
@pytest.mark.parametrize("options", [{}, {"trend": "quadratic", "output_warp": "log"}, {"kernel": "linear + matern32"}])
@pytest.mark.parametrize("noise", [None, 0.05])
def test_the_likelihood_and_its_gradient(coupling, options, noise):
    pool = fitted([10, 6], sd.GP(), noise=noise).pool
    relation = Relation.around(sd.GP(coupling=coupling, **options), pool.data, pool.below.data, pool.footing.blend.link)
    runs, rng = Runs(relation, pool.footing, pool.data), np.random.default_rng(0)
    theta, slopes = relation.prior.centre + rng.uniform(-0.5, 0.5, len(relation.prior)), rng.uniform(0.5, 1, 6)
    theta[relation.parts["noise"]] = -4
    K = relation.covariance(theta, runs.points, runs.points).K
    np.testing.assert_allclose(relation.diagonal(theta, runs.points), K.diagonal())
    C = K + np.outer(slopes, slopes) * runs.doubt + np.diag(relation.noise(theta, runs.latent, pool.data.noise))
    contrasts = np.diff(np.eye(6), axis=0)
    C, z = contrasts @ C @ contrasts.T, contrasts @ runs.z
    found = likelihood(runs, slopes, theta)
    assert found.value == pytest.approx(
        0.5 * (z @ np.linalg.solve(C, z) + np.linalg.slogdet(2 * np.pi * C)[1]), abs=1e-5
    )
    expected = differences(lambda at: likelihood(runs, slopes, at).value, theta, 1e-5)
    np.testing.assert_allclose(found.gradient, expected, rtol=1e-4, atol=1e-5)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.lists(st.integers(1, 8), min_size=2, max_size=4),
    st.sampled_from(["linear", "varying", "nonlinear", "none"]),
    st.sampled_from(["none", "log"]),
    st.booleans(),
)
def test_any_small_ladder_goes_through_its_exact_runs(runs, coupling, warp, nested):
    model = fitted(sorted(runs, reverse=True), sd.GP(coupling=coupling, output_warp=warp), nested, noise=0)
    data, between = model.pool.data, model.predict(PROBES)
    np.testing.assert_allclose(model.predict(data.X).mean, data.y, atol=1e-4)
    assert np.isfinite(between.mean).all()
    assert (between.std > 0).all()
