"""Level sets and failure probabilities on responses whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sondage as sd
from benchmarks.reliability import PLANE, four_branch
from tests.goals.helpers import QUICK, SQUARE, finished, in_batches

POINTS = stats.qmc.Sobol(2, rng=0).random(4096)


def two_wells(a, b):
    return 1 - np.exp(-((a - 0.2) ** 2 + (b - 0.25) ** 2) / 0.03) - np.exp(-((a - 0.8) ** 2 + (b - 0.8) ** 2) / 0.03)


def test_the_default_rule_starts_from_an_empty_set_and_finds_separate_regions():
    study = sd.Study(SQUARE, sd.LevelSet("y", below=0.5))
    study.add([{"a": a, "b": b, "y": two_wells(a, b)} for a, b in [(0, 1), (1, 0), (0.5, 0.5), (0.2, 0.7), (0.7, 0.2)]])
    assert study.result().volume == 0
    in_batches(study, two_wells, 44, 3)
    found, true = study.result(), two_wells(*POINTS.T) <= 0.5
    inside = found.contains(POINTS)
    assert found.contains([[0.2, 0.25], [0.8, 0.8], [0.5, 0.5]]).tolist() == [True, True, False]
    assert true[inside].mean() > 0.98
    assert inside[true].mean() > 0.85
    assert found.volume == pytest.approx(inside.mean(), abs=0.005)
    assert found.volume_interval[0] <= true.mean() <= found.volume_interval[1] < found.volume_interval[0] + 0.05


def test_membership_is_the_superquantile_of_the_unfavourable_tail():
    runs, volumes = pd.DataFrame(POINTS[:12], columns=[*SQUARE]).assign(y=np.sin(7 * POINTS[:12]).sum(axis=1)), []
    for alpha in (0, 0.5, 0.99):
        study = sd.Study(SQUARE, sd.LevelSet("y", above=0, alpha=alpha))
        study.add(runs)
        expected = study.model().predict(POINTS).superquantile(alpha, tail="lower") >= 0
        np.testing.assert_array_equal(study.result().contains(POINTS), expected)
        volumes.append(study.result().volume)
    assert volumes[0] > volumes[1] > volumes[2]


def test_the_talks_rule_runs_inside_its_set_and_never_stops_on_an_empty_one():
    goal = sd.LevelSet("y", below=0.6, alpha=0, rule="variance", tolerance=0.01)
    study = finished(SQUARE, goal, lambda a, b: a + b**2, 8)
    assert study.result().contains(study.ask()[0].inputs).all()
    study.run(lambda a, b: a + b**2, budget=30, progress=False)
    assert "changed the set's volume" in study.result().stopped
    assert len(finished(SQUARE, goal, lambda a, b: 1 + a + b, 15).runs) == 15


def test_designs_that_crash_or_lie_out_of_bounds_are_not_safe():
    found = finished(SQUARE, sd.LevelSet("y", below=0.7), lambda a, b: np.nan if b > 0.6 else a, 20).result()
    assert found.contains([[0.3, 0.2], [0.3, 0.95], [-0.5, 0.2]]).tolist() == [True, False, False]


def test_a_level_set_of_a_risk():
    goal = sd.LevelSet("y", below=0.6, risk=sd.Superquantile(0.9), tolerance=0.01)
    study = finished({"a": (0, 1), "load": sd.Normal(0, 1)}, goal, lambda a, load: a + 0.1 * load, 30)
    found = study.result()
    assert found.volume == pytest.approx(0.6 - 0.1755, abs=0.01)
    assert (
        found.contains({"a": [0.41, 0.44]}).tolist() == found.contains([[0.41, 9], [0.44, 0]]).tolist() == [True, False]
    )
    assert len(study.runs) < 30


def holds(answer, truth, error):
    return answer.interval[0] <= truth <= answer.interval[1] and abs(answer.probability / truth - 1) < error


@pytest.mark.parametrize(("probability", "pool"), [(0.3, QUICK), (1e-3, None), (1e-8, QUICK)])
def test_a_lognormal_product(probability, pool):
    law = sd.LogNormal(1, cov=0.2)
    level = law.law.median() ** 2 * np.exp(2**0.5 * np.log1p(0.04) ** 0.5 * stats.norm.isf(probability))
    found = finished(
        {"r": law, "s": law}, sd.FailureProbability("y", above=level), lambda r, s: r * s, 16, pool
    ).result()
    assert holds(found, probability, 0.03)
    assert found.reliability_index == pytest.approx(stats.norm.isf(probability), abs=0.02)
    assert 0 < found.sampling_error < 0.02 * probability


def test_rank_correlation():
    goal = sd.FailureProbability("g", above=4, correlation={("x", "y"): 0.5})
    truth = stats.norm.sf(4 / np.sqrt(2 + 4 * np.sin(np.pi / 12)))
    assert holds(finished(PLANE, goal, lambda x, y: x + y, 12).result(), truth, 0.03)


def test_the_stopping_rule_is_not_fooled_by_unseen_branches():
    study = sd.Study(PLANE, sd.FailureProbability("g", below=0, tolerance=0.1), pool=[sd.GP()])
    along = [(t + s, t - s) for t in np.linspace(0, 2.6, 6) for s in (-0.6, 0, 0.6)]
    study.add([{"x": x, "y": y, "g": four_branch(6)(x, y)} for x, y in along])
    study.run(four_branch(6), budget=90, progress=False)
    assert "tolerance" in study.result().stopped
    assert study.result().probability == pytest.approx(4.45733e-3, rel=0.1)


def test_no_failure_gives_a_bound():
    found = finished(PLANE, sd.FailureProbability("g", below=0), lambda x, y: 50 + x + y, 20).result()
    assert found.is_bound
    assert 0 == found.interval[0] < found.probability == found.interval[1] < 1e-6
    assert "No failure was found" in str(found)


def test_crashes_give_both_bounds_until_their_meaning_is_told():
    def simulate(x, y):
        return np.nan if y > 1.5 else 2 - x

    crash, beyond = stats.norm.sf(1.5), stats.norm.sf(2)
    study = finished(PLANE, sd.FailureProbability("g", below=0), simulate, 32)
    truths = {"safe": beyond * (1 - crash), "failure": crash + beyond * (1 - crash), "unrelated": beyond}
    assert study.result().crash_bounds == pytest.approx((truths["safe"], truths["failure"]), rel=0.15)
    assert study.result().interval[0] <= truths["safe"] < truths["failure"] <= study.result().interval[1]
    for meaning, truth in truths.items():
        told = sd.Study(PLANE, sd.FailureProbability("g", below=0, crashes=meaning), pool=QUICK)
        told.add(study.runs.drop(columns="id"))
        assert told.result().crash_bounds is None
        assert told.result().probability == pytest.approx(truth, rel=0.15)


def test_two_runs_claim_nothing_about_a_probability():
    study = finished(PLANE, sd.FailureProbability("g", above=5), lambda x, y: x + y**2, 2, pool=None)
    assert study.result().interval == (0, 1)
