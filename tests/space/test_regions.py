from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sondage as sd
from sondage.space import Region, Space

FRACTIONS = dict.fromkeys("abc", (0, 1))


def table(region, X):
    return pd.DataFrame(region.decode(X))


def sampled(region, how="reference", count=1000):
    return table(region, getattr(region, how)(count, np.random.default_rng(0)))


def every_way(region):
    """Points from each way in which a study gets them."""
    loose = region.space.cover(np.random.default_rng(1).random((200, len(region.space))))
    parts = [sampled(region, "reference", 200), sampled(region, "cover", 200), table(region, region.admit(loose))]
    assert min(len(part.drop_duplicates()) for part in parts) > 20
    return pd.concat(parts)


@pytest.mark.parametrize(
    "rules",
    ["a + b + c = 1", ["a + b + c <= 1", "a + b + c >= 1"], "0.999 <= a + b + c <= 1.001", ["a+b+c=1", "a+b=1-c"]],
)
def test_fractions_that_sum_to_one_are_spread_evenly(rules):
    points = sampled(Region(Space(FRACTIONS), rules))
    np.testing.assert_allclose(points.sum(axis=1), 1, atol=0.0011)
    for name in "abc":
        assert stats.kstest(points[name], stats.beta(1, 2).cdf).statistic < 0.06


def test_a_sliver_in_many_inputs_is_spread_evenly():
    names = [f"x{i}" for i in range(8)]
    points = sampled(Region(Space(dict.fromkeys(names, (0, 1))), " + ".join(names) + " <= 1"), count=512)
    assert stats.kstest(points.to_numpy().ravel(), stats.beta(1, 8).cdf).statistic < 0.04
    assert stats.kstest(points.sum(axis=1), stats.beta(8, 1).cdf).statistic < 0.08


def test_runs_on_a_plane_include_its_edges():
    points = sampled(Region(Space(FRACTIONS), "a + b + c = 1"), "cover")
    assert 0.1 < (points.min(axis=1) < 1e-9).mean() < 0.6


@pytest.mark.parametrize(
    "inputs",
    [
        {"a": (10, 60), "b": (0, 50), "c": sd.Real(0.1, 80, log=True)},
        {"a": sd.Real(0, 100, step=5), "b": sd.Integer(0, 70), "c": (5, 90)},
        dict.fromkeys("abc", sd.Real(0, 100, step=0.5)),
        dict.fromkeys("abc", sd.Integer(0, 100)),
    ],
)
def test_an_equality_holds_with_bounds_steps_and_other_inputs(inputs):
    region = Region(Space(inputs | {"oven": ["x", "y"], "load": sd.Normal(0, 1)}), ["a + b + c = 100", "a >= b / 2"])
    points = every_way(region)
    np.testing.assert_allclose(points.a + points.b + points.c, 100, atol=1e-6)
    assert (points.a >= points.b / 2 - 1e-6).all()
    for name in "abc":
        kind = region.space.inputs[name]
        assert points[name].between(kind.low, kind.high).all()
        assert not kind.step or (points[name] % kind.step == 0).all()


@pytest.mark.parametrize("comparison", ["=", "<="])
def test_choosing_two_of_many_additives(comparison):
    names = [f"x{i}" for i in range(25)]
    region = Region(Space(dict.fromkeys(names, sd.Integer(0, 1))), f"{' + '.join(names)} {comparison} 2")
    points = sampled(region, count=500)
    assert set(points.sum(axis=1)) == ({2} if comparison == "=" else {0, 1, 2})
    assert points.sum(axis=1).mean() > 1
    assert points.sum().min() > 0.3 * points.sum().max()


def test_every_mixture_on_a_grid_is_listed():
    region = Region(Space(dict.fromkeys("abc", sd.Real(0, 1, step=0.05))), "a + b + c = 1")
    expected = {(i / 20, j / 20, (20 - i - j) / 20) for i, j in product(range(21), repeat=2) if i + j <= 20}
    assert set(table(region, region.listed).itertuples(index=False)) == expected


@pytest.mark.parametrize(
    ("rule", "holds"),
    [
        ("a <= b", lambda a, b: a <= b),
        ("a < b", lambda a, b: a < b),
        ("a > 0", lambda a, b: a > 0),
        ("-2 < 2*(a - b)/4 ≤ +1", lambda a, b: -4 < a - b <= 2),
        ("A == 3 - 'b'*2", lambda a, b: a == 3 - 2 * b),
        ("0.1*a + 0.2*b >= 0.3", lambda a, b: a + 2 * b >= 3),
        (lambda b: b % 2 == 0, lambda a, b: b % 2 == 0),
        (lambda **inputs: inputs["a"] * inputs["b"] < 4, lambda a, b: a * b < 4),
    ],
)
def test_rules_on_integers_agree_with_trying_every_setting(rule, holds):
    region = Region(Space({"a": sd.Integer(-3, 5), "b": sd.Integer(0, 6)}), rule)
    expected = {point for point in product(range(-3, 6), range(7)) if holds(*point)}
    assert set(table(region, region.listed).itertuples(index=False)) == expected


@pytest.mark.parametrize("rule", ["a < b", "a <= b"])
def test_a_rule_holds_at_the_low_end_of_log_scales(rule):
    region = Region(Space(dict.fromkeys("ab", sd.Real(1e-12, 1, log=True))), rule)
    points = every_way(region)
    assert (points.a < points.b * (1 if rule == "a < b" else 1.002)).all()
    assert np.log10(sampled(region).a).median() == pytest.approx(-12 / np.sqrt(2), abs=0.3)


@pytest.mark.parametrize("rule", ["a + b + c = 1", "0.99 <= a + b + c <= 1.01", "a + b + c <= 1"])
def test_a_point_just_beyond_a_rule_is_moved_only_a_little(rule):
    region, X = Region(Space(FRACTIONS), rule), np.random.default_rng(0).dirichlet(np.ones(3), 100)
    np.testing.assert_allclose(region.admit(X), X, atol=1e-9)
    assert abs(region.admit(X + 0.02) - X).max() < 0.03


def test_functions_and_linear_rules_apply_together():
    inputs = {"a": (0, 1), "b": (0, 1), "alloy": ["steel", "brass"]}
    points = every_way(Region(Space(inputs), ["a + b <= 1", lambda a, alloy: alloy == "steel" or a > 0.5]))
    assert (points.a + points.b <= 1 + 1e-9).all()
    assert points.a[points.alloy == "brass"].min() > 0.5 > points.a[points.alloy == "steel"].min()


def test_reference_points_follow_the_laws_and_runs_reach_the_bounds():
    region = Region(Space({"a": (0, 1), "load": sd.Gumbel(30, 6)}), None)
    assert stats.kstest(sampled(region).load, region.space.inputs["load"].law.cdf).statistic < 0.01
    assert 0.1 < sampled(region, "cover").a.isin([0, 1]).mean() < 0.3


def test_candidates_come_back_as_written_less_repeats_and_those_ruled_out():
    inputs = {"a": sd.Real(0.1, 7, log=True), "t": sd.Real(0, 100, step=10), "load": sd.Normal(0, 1)}
    good = [{"a": 0.3, "t": 64.0, "load": 0.7}, {"a": 7.0, "t": 70.0, "load": 4.0}]
    bad = [{"a": 8, "t": 70, "load": 0}, {"a": 1, "t": 61, "load": 0}, {"a": 1, "t": 95, "load": 0}]
    region = Region(Space(inputs), ["t <= 90", lambda a, t: t > 62 and a >= 0.3], pd.DataFrame(good + bad + good))
    assert region.decode(region.listed) == good
    assert len(sampled(region)) == len(sampled(region, "cover")) == 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        *(
            ({"rules": rule}, "not a linear comparison.*Write it like")
            for rule in ["a*b <= 1", "a + b", "a != b", "a/0 < 1", "1 < 2", "a**2 < 1", "abs(a) < 1", "2a < 1", ""]
        ),
        ({"rules": "a + d <= 1"}, "'a . d <= 1'.*Unknown input 'd'"),
        ({"rules": "alloy <= 1"}, "'alloy'.*Use a function"),
        ({"rules": "a + b >= 3"}, "'a . b >= 3'. Loosen"),
        ({"rules": ["a < b", "a > b"]}, "Loosen"),
        ({"rules": 5}, "5 is neither"),
        ({"rules": lambda a: a > 2}, "trial points.*Loosen"),
        ({"rules": lambda x: x > 0}, "'x'.*Name its arguments: a, b, alloy"),
        ({"rules": lambda a, b: a - b}, "returned.*True where a run is allowed"),
        ({"candidates": [[2, 2, "x"]]}, "1 candidates.*bounds"),
        ({"candidates": []}, "0 candidates"),
        ({"candidates": {"a": [0], "b": [1]}}, "No value for 'alloy'"),
    ],
)
def test_bad_regions_name_the_value_and_the_remedy(options, words):
    with pytest.raises(sd.InputError, match=words):
        Region(Space({"a": (0, 1), "b": (0, 1), "alloy": ["x", "y"]}), **options).check()
