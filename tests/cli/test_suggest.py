import numpy as np
import pandas as pd
import pytest

from tests.cli.table_commands import DATA, needs_data, refusal, response, saved, smooth_runs, sondage


@pytest.fixture
def suggest(tmp_path):
    def suggest(table, *words, count=4):
        return sondage("suggest", saved(table, tmp_path), "--output", "y", "-n", count, *words)

    return suggest


def with_gap():
    x = np.array([0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.95, 1.0])
    return pd.DataFrame({"x": x, "y": np.sin(14 * x)})


def test_it_fills_the_gap_and_says_what_it_assumed_and_what_is_gained(suggest):
    printed = suggest(with_gap(), count=1)
    assert list(printed.table) == ["x"]
    assert 0.35 < printed.table.x[0] < 0.9
    assert printed.err.startswith("Inputs: x\n")
    assert "x  0 to 1 (from the table)" in printed.err
    assert "The best next run should lower that by" in printed.err


@pytest.mark.parametrize(("flag", "best"), [("--minimize", 0.75), ("--maximize", 0.25)])
def test_it_goes_for_the_lowest_or_highest_result(suggest, flag, best):
    x = np.linspace(0, 1, 11)
    result = suggest({"x": x, "y": np.sin(2 * np.pi * x)}, flag, "--json", count=1).json
    assert result["runs"][0]["x"] == pytest.approx(best, abs=0.03)


def test_runs_are_distinct_short_and_repeatable(suggest, tmp_path):
    table = suggest(smooth_runs()).table
    assert len(table.drop_duplicates()) == 4
    assert table.a.between(0, 1).all()
    assert table.b.between(10.5, 19.5).all()
    assert table.equals(table.round(4))
    result = suggest(smooth_runs(), "--json", "--out", tmp_path / "next.csv").json
    assert result["runs"] == table.to_dict("records") == pd.read_csv(tmp_path / "next.csv").to_dict("records")
    assert 0 < result["answer"]["gain_by_output"]["y"] < result["answer"]["rmse_by_output"]["y"] ** 2


def test_a_row_without_a_result_is_allowed_for(suggest):
    first = suggest(with_gap(), count=1).table
    printed = suggest(pd.concat([with_gap(), first]), count=1)
    assert "1 without (line 11)" in printed.err
    assert abs(printed.table.x[0] - first.x[0]) > 0.03


def test_ranges_steps_and_rules(suggest):
    printed = suggest(smooth_runs(), "--range", "A=2:3", "--range", "b=5:30:2.5", "--rule", "10*a + b <= 41")
    table = printed.table
    assert "b  5 to 30 in steps of 2.5 (given)" in printed.err
    assert table.a.between(2, 3).all()
    assert (table.b % 2.5 == 0).all()
    assert (10 * table.a + table.b <= 41 + 1e-9).all()


def test_a_rule_holds_an_input_at_one_value(suggest):
    assert suggest(smooth_runs(), "--rule", "b = 12.345").table.b.tolist() == pytest.approx([12.345] * 4)


def test_choices_of_numbers_and_of_labels(suggest):
    runs = smooth_runs(12).assign(alloy=["steel", "brass", "tin"] * 4)
    table = suggest(runs, "--choices", "b=10,12.5,22", "--choices", "alloy=Steel,zinc", count=6).table
    assert set(table.b) <= {10, 12.5, 22}
    assert "zinc" in set(table.alloy) <= {"steel", "zinc"}


def test_a_range_makes_a_constant_column_an_input(suggest):
    table = suggest(smooth_runs().assign(pressure=1.0), "--range", "pressure=0.5:2").table
    assert table.pressure.between(0.5, 2).all()
    assert table.pressure.nunique() > 1


def test_a_header_alone_gets_a_first_design(suggest, tmp_path):
    table = suggest({"a": [], "b": [], "y": []}, "--range", "a=0:1", "--range", "b=1e-6:1:log", count=6).table
    assert np.sort(table.a) == pytest.approx((np.arange(6) + 0.5) / 6, abs=0.09)
    assert np.sort(np.log10(table.b)) == pytest.approx(np.arange(6) - 5.5, abs=0.54)
    assert "--ignore for b" in refusal("suggest", tmp_path / "runs.csv", "--output", "y", "--range", "a=0:1")


def test_candidates_come_back_as_written_and_only_once(suggest, tmp_path):
    runs, new = smooth_runs(), pd.DataFrame({"b": [11.123456789, 25.0], "price": 3, "a": [0.987654321, 0.5]})
    runs.loc[0, "y"] = np.nan
    path = saved(pd.concat([new, runs[:3]]), tmp_path, "candidates.csv")
    printed = suggest(runs, "--candidates", path)
    assert sorted(printed.table.to_numpy().tolist()) == [[0.5, 25.0], [0.987654321, 11.123456789]]
    assert "lacks only 2" in printed.err
    assert suggest(runs, "--candidates", path, "--range", "b=20:30").table.b.tolist() == [25]
    words = "suggest", tmp_path / "runs.csv", "--output", "y", "--candidates", path
    saved(runs, tmp_path, path.name)
    assert "already in" in refusal(*words)
    saved(new.assign(a=[0.5, "half"]), tmp_path, path.name)
    assert "candidates.csv: Line 3, column 'a': 'half'" in refusal(*words)


@pytest.mark.parametrize(
    ("values", "whole"),
    [
        ([100, 150, 200] * 4, True),
        ([2, 3, 5, 6] * 3, True),
        ([0, 1] * 6, True),
        ([-1, 0, 1] * 4, False),
        ([2, 4] * 6, False),
        ([10, 20, 40.5] * 4, False),
    ],
)
def test_whole_numbers_are_kept_where_that_is_safe(suggest, values, whole):
    printed = suggest({"a": smooth_runs(12).a, "n": values, "y": np.nan}, count=8)
    assert (printed.table.n % 1 == 0).all() == whole
    assert ("--range n=" in printed.err) == (max(values) < 5 and not whole)


def test_a_whole_grid_that_is_used_up_is_refined(suggest):
    runs = pd.DataFrame([(a, b, response(a / 3, b)) for a in range(4) for b in range(4)], columns=["a", "b", "y"])
    assert (suggest(runs, count=2).table % 1).to_numpy().any(axis=1).tolist() == [True, True]


def shares(total, parts, digits, rows=16):
    rng = np.random.default_rng(2)
    table = pd.DataFrame((total * rng.dirichlet([3] * parts, rows)).round(digits)).add_prefix("part ")
    table.insert(1, "heat", rng.uniform(0.2, 0.9, rows))
    return table.assign(trace=rng.uniform(1e-9, 2e-9, rows), y=np.nan)


@pytest.mark.parametrize(("total", "parts", "digits"), [(1, 2, 3), (1, 3, 15), (100, 4, 1), (37.5, 3, 12), (1, 15, 4)])
def test_a_constant_sum_is_kept(suggest, total, parts, digits):
    runs = shares(total, parts, digits)
    # In a wide table, only neighbours are summed.
    table = suggest(runs.drop(columns="heat") if parts > 10 else runs).table.filter(like="part")
    assert table.sum(axis=1).tolist() == pytest.approx([total] * 4, rel=1e-9)
    assert table.equals(table.round(6))


def test_a_sum_can_be_lifted_narrowed_or_replaced(suggest):
    runs = shares(1, 3, 3)
    assert abs(suggest(runs, "--free-sum").table.filter(like="part").sum(axis=1) - 1).max() > 0.05
    narrowed = suggest(runs, "--rule", "part_0 <= 0.3", "--range", "part 1=0:1:0.05").table.filter(like="part")
    assert narrowed.sum(axis=1).tolist() == pytest.approx([1] * 4)
    assert narrowed["part 0"].max() <= 0.3
    replaced = suggest(runs, "--rule", "part_0 + part_1 + part_2 = 0.9").table.filter(like="part")
    assert replaced.sum(axis=1).tolist() == pytest.approx([0.9] * 4)


def test_no_sum_is_found_by_chance_and_other_ties_are_pointed_out(suggest):
    runs = pd.DataFrame(np.random.default_rng(0).random((20, 8)), columns=list("abcdefgh")).assign(y=np.nan)
    printed = suggest(runs, "--json")
    assert printed.json["rules"] == []
    assert "follow from" not in printed.err
    assert "a, c, area follow from one another" in suggest(runs.assign(area=runs.a + 2 * runs.c)).err


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--range", "a=1"], "is not NAME=LOW:HIGH"),
        (["--range", "a=2:1"], "Swap them"),
        (["--range", "c=0:1"], "Unknown column 'c'"),
        (["--range", "y=0:1"], "'y' is described as an input"),
        (["--range", "a=0.1:1:log"], "0.0 in line 2"),
        (["--range", "metal=0:1"], "holds labels"),
        (["--range", "a=0:1", "--choices", "a=0,1"], "described twice"),
        (["--choices", "a"], "is not NAME=A,B,C"),
        (["--rule", "a*b < 3"], "not a linear comparison"),
        (["--rule", "a > 3"], "Loosen"),
        (["--minimize", "--maximize"], "Choose one"),
        (["-n", "0"], "--count"),
    ],
)
def test_bad_options(tmp_path, words, expected):
    path = saved(smooth_runs().assign(metal=["tin", "zinc"] * 7), tmp_path)
    assert expected in refusal("suggest", path, "--output", "y", *words)


@needs_data
def test_perovskite_suggestions_can_be_mixed():
    table = sondage("suggest", DATA / "Perovskite_dataset.csv", "--output", "instability_index", "-n", 3).table
    assert table.sum(axis=1).tolist() == pytest.approx([1] * 3)
    assert (table >= 0).all(axis=None)
