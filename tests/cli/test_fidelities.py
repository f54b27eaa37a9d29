import os

import numpy as np
import pandas as pd
import pytest

import sondage as sd
from tests.cli.table_commands import refusal, saved, sondage
from tests.simulators.test_queues import queued
from tests.study.helpers import SIMULATOR, TOML, on_disk

BETWEEN = np.array([0.1, 0.3, 0.55, 0.9])


def truth(a):
    return np.sin(8 * a) + a


def two_levels(cheap="coarse", top="fine", column="fidelity"):
    """Five top runs are far too few for this wave, without the cheap ones."""
    few, many = np.linspace(0, 1, 5), np.linspace(0, 1, 17)
    y = [*truth(few), *(0.5 * truth(many) - 4)]
    return pd.DataFrame({"a": [*few, *many], column: [top] * 5 + [cheap] * 17, "y": y})


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (("coarse", "fine", "fidelity"), []),
        ((1, 2, "Fidelity level"), ["--inputs", "a"]),
        ((2.0, 0.5, "mesh"), ["--fidelity", "mesh", "--fidelities", "2.0, 0.50"]),
    ],
)
def test_fit_and_predict_answer_for_the_top_fidelity(tmp_path, names, options):
    runs, model = saved(two_levels(*names), tmp_path), tmp_path / "model.json"
    fitted = sondage("fit", runs, "--output", "y", "--save", model, "--json", *options).json
    assert list(fitted["inputs"]) == ["a"]
    new = saved({"a": BETWEEN}, tmp_path, "new.csv")
    assert sondage("predict", model, new).table.y_mean.tolist() == pytest.approx(truth(BETWEEN), abs=0.05)
    cheap = sondage("predict", model, new, "--fidelity", fitted["fidelities"][0]).table.y_mean
    assert cheap.tolist() == pytest.approx(0.5 * truth(BETWEEN) - 4, abs=0.05)
    assert "on the table's 5 results" in sondage("predict", model, runs).err
    assert "Unknown fidelity 'best'" in refusal("predict", model, new, "--fidelity", "best")


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (("euler", "rans"), [], "--fidelities euler,rans"),
        ((1, 0), [], "--fidelities 1,0"),
        (("euler", "rans"), ["--fidelities", "euler,les"], "Line 2, column 'fidelity': Unknown fidelity 'rans'"),
        (("euler", "rans"), ["--fidelities", "euler,rans,les"], "top fidelity, 'les'"),
        (("coarse", None), ["--fidelities", "coarse,fine"], "Line 2, column 'fidelity': the fidelity is blank"),
        (("coarse", None), [], "the fidelity is blank"),
        (("coarse", "fine", "mesh"), ["--fidelities", "coarse,fine"], "Name it with --fidelity"),
        (("coarse", "fine"), ["--fidelities", "coarse=0,fine=1"], "cost of the fidelity 'coarse'"),
    ],
)
def test_a_fidelity_column_is_never_guessed_at(tmp_path, names, options, message):
    assert message in refusal("fit", saved(two_levels(*names), tmp_path), "--output", "y", *options)


def test_a_column_called_fidelity_can_be_named_as_an_input(tmp_path):
    runs = saved(two_levels(0.9, 0.99), tmp_path)
    assert list(sondage("fit", runs, "--output", "y", "--inputs", "a,fidelity", "--json").json["inputs"]) == [
        "a",
        "fidelity",
    ]


def test_suggest_chooses_fidelities_within_a_budget(tmp_path):
    table = two_levels(column="mesh")
    words = ["--output", "y", "--fidelity", "mesh"]
    assert "coarse=1,fine=10" in refusal("suggest", saved(table, tmp_path), *words)
    words += ["--fidelities", "coarse=1,fine=10", "-n", 6]
    chosen = sondage("suggest", tmp_path / "runs.csv", *words, "--budget", 12).table
    assert list(chosen.columns) == ["a", "mesh"]
    assert 0 < chosen.mesh.map({"coarse": 1, "fine": 10}).sum() <= 12
    early = sondage("suggest", saved(table[5:], tmp_path), *words)
    assert "No run at the fidelity 'fine' has a result yet" in early.err
    assert "fine" in set(early.table.mesh)


@pytest.mark.parametrize("count", [2, 12])
def test_several_outputs_are_fitted_and_predicted_as_a_curve(tmp_path, count):
    def curves(a):
        return pd.DataFrame({"a": a} | {f"p_{j}": np.sin(3 * a) + j * a * a for j in range(count)})

    model = tmp_path / "model.json"
    assert (
        "Q²" in sondage("fit", saved(curves(np.linspace(0, 1, 12)), tmp_path), "--output", "p_*", "--save", model).out
    )
    new = saved(curves(BETWEEN), tmp_path, "new.csv")
    found = sondage("predict", model, new).table
    assert len(found.columns) == 1 + 5 * count + 1
    for name in sd.load(model).outputs:
        assert found[f"{name}_mean"].tolist() == pytest.approx(found[name].tolist(), abs=0.02)
    assert np.shape(sondage("predict", model, new, "--json").json["std"]) == (4, count)


def test_a_study_with_fidelities_by_hand(tmp_path):
    lab = on_disk(tmp_path / "lab", TOML + "[fidelities]\ncoupon = 0.5\npanel = 4\n")
    assert "Fidelity panel: a run costs 4" in sondage("check", lab).out
    sheet = sondage("ask", lab, "-n", 30, "--budget", 20.5).table
    assert list(sheet.columns) == ["id", "fidelity", "a", "b", "y"]
    assert sheet.fidelity.map({"coupon": 0.5, "panel": 4}).sum() <= 20.5
    sheet = sheet.assign(y=sheet.a + sheet.b)
    sondage("tell", lab, "--table", saved(sheet[sheet.fidelity == "coupon"], tmp_path))
    assert "No run at the top fidelity, 'panel'" in sondage("status", lab).out
    first, second, *_ = sheet.id[sheet.fidelity == "panel"]
    assert f"Run {first} (coupon) done" in sondage("tell", lab, first, "y=1", "Fidelity=coupon").out
    assert "Unknown fidelity 'wing'" in refusal("tell", lab, second, "y=1", "fidelity=wing")
    sondage("tell", lab, "--table", saved(sheet[sheet.id == second].assign(fidelity="coupon"), tmp_path))
    sondage("add", lab, saved({"a": [1], "b": [0.5], "y": [1.5]}, tmp_path), "--fidelity", "panel")
    done = sondage("export", lab).table.query("status == 'done'")
    assert done.fidelity.tolist() == ["coupon"] * (len(done) - 1) + ["panel"]
    assert sondage("status", lab, "--json").json["fidelities"]["panel"]["counts"]["done"] == 1


@pytest.mark.skipif(os.name != "posix", reason="a job is a POSIX shell script")
def test_only_the_top_fidelity_goes_to_its_queue_and_is_adopted_from_there(tmp_path):
    queued(tmp_path)
    levels = """
        [fidelities.coarse]
        cost = 1
        values.bias = 1

        [fidelities.fine]
        cost = 3
        values.bias = 0
        queue = { submit = ["./submit"], status = ["./status"], cancel = ["./cancel"], poll = 0.2 }
    """
    on_disk(tmp_path, TOML + SIMULATOR + levels)
    (tmp_path / "solver.py").write_text('print("y =", {{a}} + {{b}} + {{bias}})')
    (tmp_path / "hold").touch()
    try:
        for _ in range(2):
            sondage("run", tmp_path, "--budget", 9, "--workers", 9, "--once")
            jobs = [run.handle for run in sd.Study.open(tmp_path).pending if run.fidelity == "fine"]
            assert sorted(jobs) == sorted(os.listdir(tmp_path / "jobs")) != []
    finally:
        (tmp_path / "hold").unlink()
    assert sondage("run", tmp_path, "--budget", 9, "--workers", 9, "--json").json["spent"] <= 9
    runs = sd.Study.open(tmp_path).runs
    assert set(runs.fidelity) == {"coarse", "fine"}
    assert (runs.y - runs.a - runs.b).tolist() == pytest.approx((runs.fidelity == "coarse").astype(int).tolist())
    assert not list(tmp_path.glob("runs/*.1"))
