import os
import subprocess
import sys

import numpy as np
import pytest

import sondage as sd
from tests.cli.table_commands import DATA, needs_data, refusal, saved, smooth_runs, sondage
from tests.study.helpers import on_disk


def fitted(path, *words):
    return sondage("fit", path, "--output", "y", "--json", *words).json


def test_it_says_what_it_took_and_saves_the_model_that_the_library_fits(tmp_path):
    runs = smooth_runs().assign(run=range(1, 15), pressure=1.0)
    runs.loc[3, "y"] = np.nan
    runs.loc[5, ["b", "y"]] = np.nan
    printed = sondage("fit", saved(runs, tmp_path), "--output", "Y", "--save", tmp_path / "model")
    assert printed.err.splitlines()[:4] == [
        "Inputs: a, b",
        "Left out: run (an id or run number)",
        "Left out: pressure (the same in every row)",
        "Output: y, 12 rows with a result; 2 without (lines 5, 7)",
    ]
    model, known = sd.load(tmp_path / "model"), runs.dropna()
    assert model.weights == pytest.approx(sd.fit(known[["a", "b"]], known["y"]).weights)
    assert str(model.validate()) in printed.out
    assert all(name in printed.out for name in model.weights)


def test_a_second_result_is_pointed_out_and_easy_to_leave_out(tmp_path):
    path = saved(smooth_runs().assign(**{"mass, kg": lambda t: t.a * t.b}), tmp_path)
    assert "Check mass, kg, to the right of the output" in sondage("fit", path, "--output", "y").err
    assert list(fitted(path, "--ignore", "mass, kg")["inputs"]) == ["a", "b"]
    assert list(fitted(path, "--inputs", "b, a")["inputs"]) == ["b", "a"]


@pytest.mark.parametrize("labels", [[2024, 6061, 7075], [6061, 7075, "Ti64"]])
def test_numbers_can_be_labels(tmp_path, labels):
    runs = smooth_runs(12).assign(alloy=labels * 4)
    runs.loc[12] = [0.5, *[None] * 3]
    options = fitted(saved(runs, tmp_path), "--category", "alloy")["inputs"]["alloy"]["options"]
    assert list(map(str, options)) == list(map(str, labels))


def test_repeated_whole_numbers_get_a_hint(tmp_path):
    path = saved(smooth_runs(9).assign(alloy=[2024, 6061, 7075] * 3), tmp_path)
    assert "Taken as quantities: alloy." in sondage("fit", path, "--output", "y").err


@pytest.mark.parametrize(("noise", "expected"), [("0.25", [0.25]), ("error", [0.1, 0.3])])
def test_noise_is_a_number_or_a_column(tmp_path, noise, expected):
    runs = smooth_runs(8).assign(error=[0.1, 0.3] * 4)
    runs.loc[2, ["y", "error"]] = np.nan
    fitted(saved(runs, tmp_path), "--inputs", "a,b", "--noise", noise, "--save", tmp_path / "model")
    assert np.unique(sd.load(tmp_path / "model").pool.data.noise).tolist() == expected


def test_results_in_a_second_file_without_headers(tmp_path):
    runs = smooth_runs()
    np.savetxt(tmp_path / "in", runs[["a", "b"]])
    np.savetxt(tmp_path / "out", np.column_stack([runs.b, runs.y]))
    sondage("fit", tmp_path / "in", "--results", tmp_path / "out", "--output", "y2", "--save", tmp_path / "model")
    assert sd.load(tmp_path / "model").predict(runs[["a", "b"]].to_numpy()).mean == pytest.approx(runs.y, abs=0.01)
    np.savetxt(tmp_path / "out", runs.y[1:])
    assert "13 results for 14 runs" in refusal("fit", tmp_path / "in", "--results", tmp_path / "out", "--output", "y1")


def test_a_doubtful_decimal_mark_is_asked_for(tmp_path):
    path = tmp_path / "runs.csv"
    path.write_text("a;y\n1,250;3\n2,500;4\n")
    assert "--decimal" in refusal("fit", path, "--output", "y")
    result = fitted(path, "--decimal", ",")
    assert result["inputs"]["a"]["high"] == 2.5
    assert result["validation"]["q2"] is None


@pytest.mark.parametrize("command", ["fit", "suggest"])
@pytest.mark.parametrize(
    ("cells", "words", "expected"),
    [
        ({"a": "0.4x"}, [], "Line 6, column 'a': '0.4x' is not a number"),
        ({"a": "0.4x"}, ["--inputs", "a"], "with --category"),
        ({"b": None}, [], "'b' is blank in line 6"),
        ({"y": "failed"}, [], "Line 6, column 'y': 'failed'"),
        ({"y": -9999}, [], "-9999 in line 6"),
        ({"a": 0.0}, ["--inputs", "a", "--noise", "0"], "line 2, line 6, but noise is 0"),
        ({}, ["--noise", "-1"], "noise is -1"),
        ({}, ["--ignore", "c"], "Unknown column 'c'"),
        ({}, ["--category", "a", "--ignore", "a"], "'a' is described as an input"),
    ],
)
def test_errors_name_the_file_and_line(tmp_path, command, cells, words, expected):
    runs = smooth_runs().astype(object)
    for column, cell in cells.items():
        runs.loc[4, column] = cell
    message = refusal(command, saved(runs, tmp_path), "--output", "y", *words)
    assert expected in message
    assert message.count("runs.csv") == 1


def test_other_refusals(tmp_path):
    path = saved(smooth_runs().assign(z=np.nan), tmp_path)
    before = path.read_text()
    assert "would replace" in refusal("fit", path, "--output", "y", "--save", path)
    assert "folder that exists" in refusal("fit", path, "--output", "y", "--save", tmp_path / "none" / "model")
    assert "Give one, and --ignore" in refusal("suggest", path, "--output", "y", "--output", "b")
    assert "No row has a result for 'z'" in refusal("fit", path, "--output", "z")
    assert "Cannot read" in refusal("fit", tmp_path / "none.csv", "--output", "y")
    assert path.read_text() == before


def test_a_table_is_not_replaced_through_a_path_with_a_tilde(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    path = saved(smooth_runs(), tmp_path)
    assert "would replace" in refusal("suggest", "~/runs.csv", "--output", "y", f"--out={path}")
    folder = on_disk(tmp_path / "lab")
    assert "would be overwritten" in refusal("ask", folder, "--sheet=~/runs.csv")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sondage", "suggest", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "scipy", "pandas", "matplotlib"}


def test_output_is_utf8_whatever_the_locale(tmp_path):
    command = [
        sys.executable,
        "-m",
        "sondage",
        "fit",
        saved({"温度": [1.5, 2], "y": [3, 4]}, tmp_path),
        "--output",
        "y",
    ]
    done = subprocess.run(command, capture_output=True, check=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "温度  1.5 to 2" in done.stdout.decode()


@needs_data
def test_the_yacht_table_as_it_is():
    result = sondage("fit", DATA / "yacht_hydrodynamics.data", "--output", "residuary_resistance", "--json").json
    assert (len(result["inputs"]), result["rows"]) == (6, 308)
    assert result["validation"]["q2"] > 0.99
