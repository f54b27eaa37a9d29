import numpy as np
import pandas as pd
import pytest

import sondage as sd
from tests.cli.table_commands import refusal, response, saved, smooth_runs, sondage


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    runs, path = smooth_runs(), tmp_path_factory.mktemp("model") / "model.json"
    sd.fit(runs[["a", "b"]], runs.y, noise=0.05).save(path)
    return path


def test_columns_are_matched_by_name_and_the_rest_copied(model, tmp_path):
    points = pd.DataFrame({"B": [12.0, 15.0, 30.0], "note": ["=1+1", "a, b", "c"], "a": [0.2, 0.7, 0.5]})
    printed = sondage("predict", model, saved(points, tmp_path), "--level", "0.8")
    table, expected = printed.table, sd.load(model).predict(points[["a", "B"]].to_numpy())
    assert list(table) == ["B", "note", "a", "y_mean", "y_std", "y_low", "y_high", "y_outside"]
    assert table.note.tolist() == ["'=1+1", "a, b", "c"]
    assert table.y_mean[:2].tolist() == pytest.approx(response(points.a, points.B)[:2].tolist(), abs=0.1)
    np.testing.assert_allclose(table.iloc[:, 3:7].T, [expected.mean, expected.std, *expected.interval(0.8)], 1e-12)
    assert table.y_outside.tolist() == [False, False, True]
    assert "trust them less: line 4." in printed.err


def test_a_column_of_the_same_name_is_kept(model, tmp_path):
    points = {"a": [0.2], "b": [12.0], "Y std": [7.0], "y_mean_2": [8.0]}
    sondage("predict", model, saved(points, tmp_path), "--out", tmp_path / "new.csv")
    table = pd.read_csv(tmp_path / "new.csv")
    assert table.iloc[:, :4].to_dict("list") == points
    assert list(table)[4:6] == ["y_mean_3", "y_std_3"]


def test_a_measurement_is_less_certain_by_its_noise(model, tmp_path):
    path = saved({"a": [0.2], "b": [12.0]}, tmp_path)
    plain, noisy = (sondage("predict", model, path, "--json", *words).json for words in ([], ["--noise"]))
    assert plain["lines"] == [2]
    assert np.sqrt(noisy["std"][0] ** 2 - plain["std"][0] ** 2) == pytest.approx(0.05, rel=0.3)


def test_results_in_the_table_are_compared(model, tmp_path):
    mean = sd.load(model).predict([[0.2, 12.0]]).mean[0]
    path = saved({"a": 0.2, "b": 12.0, "y": [mean + 2, "failed", mean - 2]}, tmp_path)
    assert "RMSE 2 on the table's 2 results" in sondage("predict", model, path).err


def test_a_table_with_no_rows_gives_its_header(model, tmp_path):
    assert sondage("predict", model, saved({"a": [], "b": []}, tmp_path)).out.startswith("a,b,y_mean,")


def test_labels(tmp_path):
    runs = smooth_runs(12).assign(alloy=[6061, 7075] * 6, y=lambda t: t.y + 5 * (t.alloy == 7075))
    sondage("fit", saved(runs, tmp_path), "--output", "y", "--category", "alloy", "--save", tmp_path / "model")
    path = saved({"a": 0.5, "b": 15, "alloy": [7075, 6061]}, tmp_path)
    assert np.diff(sondage("predict", tmp_path / "model", path).table.y_mean) == pytest.approx(-5, abs=0.5)
    path = saved({"a": 0.5, "b": 15, "alloy": [7075, 2024]}, tmp_path)
    assert "2024 in line 3. Give one of 6061, 7075" in refusal("predict", tmp_path / "model", path)


@pytest.mark.parametrize(
    ("points", "words", "expected"),
    [
        ({"a": [0.2], "c": [12.0]}, [], "no column for 'b'"),
        ({"a": [0.2, 0.3], "b": [12.0, None]}, [], "'b' is blank in line 3"),
        ({"a": [0.2, 0.3], "b": [12.0, "12 mm"]}, [], "Line 3, column 'b': '12 mm'"),
        ({"a": [0.2], "b": [12.0]}, ["--level", "95"], "--level is 95"),
    ],
)
def test_bad_points(model, tmp_path, points, words, expected):
    assert expected in refusal("predict", model, saved(points, tmp_path), *words)


def test_files_in_the_wrong_place(model, tmp_path):
    path = saved(smooth_runs(), tmp_path)
    assert "not a saved model" in refusal("predict", path, model)
    assert "would replace" in refusal("predict", model, path, "--out", model)
