"""The goals' formulas against Monte Carlo, quadrature and brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import log_ndtr

import sondage as sd
from sondage.goals.adviser import Adviser, History, ModelOptions, Observation
from sondage.goals.doubt import doubt_removed
from sondage.goals.goal import Criterion
from sondage.goals.hypervolume import hypervolume, leading, open_boxes, undominated
from sondage.goals.improvement import Prospects
from sondage.goals.population import copula_root
from sondage.goals.rare import adapted
from sondage.goals.response import Response
from sondage.goals.risk_response import response
from sondage.goals.search import best_run
from sondage.space import Region, Space
from tests.goals.helpers import SQUARE

PLAIN = ModelOptions([sd.GP(), sd.GP("matern32", output_warp="log")], [0.6, 0.4], 0)


def belief_of(inputs, goal, simulate, runs, options=PLAIN):
    space = Space(inputs)
    points = space.decode(space.draw(stats.qmc.LatinHypercube(len(space), rng=0).random(runs)))
    done = [Observation(i, point, simulate(**point)) for i, point in enumerate(points)]
    return Adviser(Region(space), goal, History(done), options=options)._belief


def two_losses(a, b):
    return {"f": 1.5 + np.sin(5 * a) * b, "g": 1.5 + np.cos(4 * b) * a}


@pytest.mark.parametrize(("margin", "share"), [(0, 0.5), (1.3, 0.9), (-2.5, 0.99), (0.4, 0.01), (3, 1.0)])
def test_the_fall_in_doubt_is_the_variance_of_the_updated_probability(margin, share):
    p = stats.norm.cdf(margin)
    after = stats.norm.cdf(
        (margin + share**0.5 * stats.norm.ppf((np.arange(10**5) + 0.5) / 10**5)) / (1 - share + 1e-12) ** 0.5
    )
    expected = p * (1 - p) - np.mean(after * (1 - after))
    assert doubt_removed(np.array([margin]), np.array([[share]]))[0, 0] == pytest.approx(expected, rel=0.01)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(1, 3), st.integers(1, 15), st.integers(0, 999))
def test_boxes_tile_what_the_front_does_not_beat(losses, count, seed):
    rng = np.random.default_rng(seed)
    points, probes, corner = rng.random((count, losses)).round(1), rng.random((4000, losses)), np.ones(losses)
    beaten = (points[:, None] <= probes).all(axis=2).any(axis=0)
    low, high = open_boxes(points[undominated(points)], corner)
    covering = ((low[:, None] < probes) & (probes < high[:, None])).all(axis=2).sum(axis=0)
    np.testing.assert_array_equal(covering, ~beaten)
    assert hypervolume(points, corner) == pytest.approx(beaten.mean(), abs=0.03)


@pytest.mark.parametrize(
    "goal", [sd.Minimize("f"), sd.Maximize("f", constraints=[sd.Below("g", 1.6)]), sd.Pareto("f", "g")]
)
def test_expected_improvement_matches_monte_carlo(goal):
    belief, rng = belief_of(SQUARE, goal, two_losses, 7), np.random.default_rng(0)
    prospects = Prospects(belief, goal.objectives, goal.constraints, False)
    X = rng.random((300, 2))
    x, front = X[[prospects.log_improvement(X).argmax()]], prospects.front[1]
    draws = {name: pool.sample(x, 6000, rng)[:, 0] for name, pool in belief.pools.items()}
    losses = np.transpose([q.worse * draws[q.output] for q in goal.objectives])
    if len(goal.objectives) == 1:
        gains = np.maximum(front[0, 0] - losses[:, 0], 0) * (draws.get("g", 0) <= 1.6)
    else:
        gains = [
            staircase(np.vstack([front, loss]), prospects.corner) - staircase(front, prospects.corner)
            for loss in losses
        ]
    assert np.exp(prospects.log_improvement(x)[0]) == pytest.approx(np.mean(gains), rel=0.06)


def staircase(points, corner):
    first, second = np.minimum(points[points[:, 0].argsort()], corner).T
    return np.diff(first, append=corner[0]) @ (corner[1] - np.minimum.accumulate(second))


def test_insight_of_one_member_is_the_share_of_variance_that_conditioning_removes():
    belief = belief_of(SQUARE, sd.Learn("f"), two_losses, 8, ModelOptions([sd.GP()], [1], 0.05))
    pool, X = belief.pools["f"], np.random.default_rng(0).random((6, 2))
    after = pool.believe(X[:1]).predict(X).variance
    np.testing.assert_allclose(Response(pool).insight(X)(X[:1])[0], 1 - after / pool.predict(X).variance, atol=1e-6)


@pytest.mark.parametrize(
    ("risk", "exact"),
    [
        (sd.Mean(), 0),
        (sd.MeanStd(2), 2),
        (sd.Quantile(0.9), stats.norm.ppf(0.9)),
        (sd.Superquantile(0.9), stats.norm.expect(lb=stats.norm.ppf(0.9), conditional=True)),
        (sd.Superquantile(0), 0),
    ],
)
def test_risks_of_a_normal_law(risk, exact):
    outcomes = np.random.default_rng(0).permutation(stats.norm.ppf((np.arange(4096) + 0.5) / 4096))
    assert risk(5 + 3 * outcomes) == pytest.approx(5 + 3 * exact, abs=0.005)


@pytest.mark.parametrize("goal", [sd.Minimize("f", risk=sd.Superquantile(0.8)), sd.Maximize("f", risk=sd.MeanStd(1))])
def test_the_posterior_of_a_risk_matches_full_sample_paths(goal):
    inputs, (quantity,) = {"a": (0, 1), "b": sd.Normal(0.5, 0.2)}, goal.objectives
    belief = belief_of(inputs, goal, two_losses, 12, ModelOptions([sd.GP()], [1], 0))
    found, x, run = response(belief, quantity, fine=True), np.array([[0.3, 0.5]]), np.array([[0.32, 0.7]])
    outcomes = 0.5 + stats.norm.ppf((np.arange(400) + 0.5) / 400) / 6
    points = np.vstack([np.column_stack([np.full(400, 0.3), outcomes]), run])
    paths = belief.pools["f"].sample(points, 5000, np.random.default_rng(0))
    risks, law = quantity.worse * quantity.risk(quantity.worse * paths[:, :-1]), found.predict(x)
    assert law.mean[0] == pytest.approx(risks.mean(), abs=0.2 * risks.std())
    assert law.std[0] == pytest.approx(risks.std(), rel=0.15)
    assert found.insight(x)(run)[0, 0] == pytest.approx(np.corrcoef(risks, paths[:, -1])[0, 1] ** 2, abs=0.1)


def tolerances(a, b, **loads):
    """The worst direction of the loads turns with the design."""
    u, v, w, *others = loads.values()
    return {"f": np.cos(6 * a) * u + np.sin(6 * a) * v + 0.3 * b * w**2 + 0.3 * sum(others), "g": a + b + 0.1 * u}


@pytest.mark.parametrize(("risk", "loads"), [(sd.Superquantile(0.99), 3), (sd.Quantile(0.998), 8)])
def test_scouts_find_the_outcomes_that_decide_a_thin_tail(risk, loads):
    inputs, goal = SQUARE | {f"u{i}": sd.Normal(0, 1) for i in range(loads)}, sd.Minimize("f", risk=risk)
    belief = belief_of(inputs, goal, tolerances, 80, ModelOptions([sd.GP("squared_exponential")], [1], 0))
    found, X = response(belief, goal.objectives[0]), np.random.default_rng(0).random((8, len(inputs)))
    sample = found.paths[0].outcomes.sample
    whole = [risk(belief.pools["f"].predict(np.where(belief.region.space.uncertain, sample, x)).mean) for x in X]
    assert found.paths[0].outcomes.size <= len(sample) / 16
    np.testing.assert_allclose(found.sketch(X), whole, rtol=0.02)


@pytest.mark.parametrize("longlist", [30, 100])
def test_the_shortlist_of_designs_keeps_the_best_that_meets_a_constraint(longlist, monkeypatch):
    monkeypatch.setattr("sondage.goals.improvement.LONGLIST", longlist)
    inputs = SQUARE | {name: sd.Normal(0, 1) for name in "uvw"}
    goal = sd.Minimize("f", risk=sd.Superquantile(0.9), constraints=[sd.Above("g", 1.4)])
    belief = belief_of(inputs, goal, tolerances, 80, ModelOptions([sd.GP("squared_exponential")], [1], 0))
    prospects = Prospects(belief, goal.objectives, goal.constraints, False)
    (limit, constraint), X = prospects.limits[0], belief.made
    assert len(prospects.tried) < len(X) / 2
    assert prospects.front[1][0, 0] == prospects.objectives[0].predict(X[constraint.margin(X, limit) > 0]).mean.min()


def test_fronts_are_peeled_whole():
    losses = np.array([[3, 3], [0, 2], [1, 3], [2, 0], [3, 1.0]])
    assert [leading(losses, count).tolist() for count in (1, 3, 9)] == [[1, 3], [1, 2, 3, 4], [0, 1, 2, 3, 4]]


@pytest.mark.parametrize(
    ("dimension", "probability", "branches"), [(1, 1e-8, 2), (2, 0.3, 1), (6, 1e-8, 2), (30, 1e-6, 1)]
)
def test_importance_sampling_of_half_spaces(dimension, probability, branches):
    beta, rng = stats.norm.isf(probability / branches), np.random.default_rng(0)

    def margin(U):
        along = U.sum(axis=1) / dimension**0.5
        return 50 * ((abs(along) if branches == 2 else along) - beta)

    U, log_mass = adapted(lambda U: log_ndtr(margin(U)), dimension, rng).sample(2**16, rng)
    assert np.exp(log_mass) @ (margin(U) > 0) == pytest.approx(probability, rel=0.05)


def test_the_copula_gives_the_rank_correlation_asked_for():
    space = Space({"a": sd.Gumbel(3, 1), "b": (0, 1), "c": sd.LogNormal(1, 1)})
    scores = np.random.default_rng(0).standard_normal((10**5, 3)) @ copula_root(space, [["c", "a", -0.6]]).T
    ranks = stats.spearmanr(space.from_scores(scores)).statistic
    np.testing.assert_allclose(ranks[0], [1, 0, -0.6], atol=0.007)


def test_a_dear_score_is_climbed_to_its_peak_in_many_inputs():
    region, peak = Region(Space({f"x{i}": (0, 1) for i in range(20)})), np.linspace(0.1, 0.9, 20)
    criterion = Criterion(lambda X: -((X - peak) ** 2).sum(axis=1))
    np.testing.assert_allclose(
        best_run(criterion, region, np.empty((0, 20)), np.random.default_rng(0))[0], peak, atol=0.01
    )
