import json
import pickle
from concurrent.futures import ProcessPoolExecutor
from functools import reduce
from multiprocessing import get_context
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sondage as sd
from tests.surrogate.helpers import design, mixed_model, response

# Written by the first release, with what it predicted. Never write these again: a new format gets new files.
SAVED = Path(__file__).parent / "saved"
POINTS = design(6, seed=3)


def answers(model):
    p = model.predict(POINTS, noise=True)
    return np.array([p.mean, p.std, model.value_of_information(POINTS), model.sample(POINTS)[0]])


@pytest.mark.parametrize("name", ["learnt_noise", "given_noise"])
def test_a_model_of_format_1_still_predicts_the_same(name):
    model = sd.load(SAVED / f"format_1_{name}.json")
    then = pd.read_csv(SAVED / f"format_1_{name}.csv")
    for member, rows in then.groupby("member"):
        part = model if member == "all" else model.member(member)
        p, measured = part.predict(rows), part.predict(rows, noise=True)
        np.testing.assert_allclose(np.transpose([p.mean, p.std, measured.std]), rows.iloc[:, -3:], rtol=1e-6)
        assert p.outside.tolist() == rows.outside.tolist()
    assert set(then.member) == {"all", *model.weights}


@pytest.mark.parametrize(
    "make",
    [
        lambda: sd.fit(design(15), response(design(15))),
        lambda: sd.fit(design(2), pd.Series([3, np.nan], name="σ max")),
        lambda: sd.fit(design(9), response(design(9)), pool=sd.GP(trend="none"), noise=0),
        lambda: mixed_model(-1, noise=np.linspace(0, 0.2, 12)),
        lambda: mixed_model().condition([0.5, 0.5], -1.0),
    ],
    ids=["default", "one run", "no trend", "noise per row", "conditioned"],
)
def test_a_saved_model_is_the_same_model(make, tmp_path):
    model = make()
    model.save(tmp_path / "model.json")
    loaded = sd.load(tmp_path / "model.json")
    assert (repr(loaded), loaded.inputs, loaded.weights) == (repr(model), model.inputs, model.weights)
    np.testing.assert_allclose(answers(loaded), answers(model), rtol=1e-7)


def test_a_model_can_be_sent_to_a_worker():
    model = sd.load(SAVED / "format_1_learnt_noise.json")
    points = pd.read_csv(SAVED / "format_1_learnt_noise.csv")
    expected = model.predict(points).mean
    with ProcessPoolExecutor(1, get_context("spawn")) as worker:
        np.testing.assert_allclose(worker.submit(model.predict, points).result().mean, expected)


def test_the_home_folder_is_understood(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    mixed_model().save("~/model.json")
    assert sd.load("~/model.json").weights == sd.load(tmp_path / "model.json").weights


def test_a_path_that_cannot_be_used(tmp_path):
    for path in (tmp_path / "absent" / "model.json", tmp_path):
        with pytest.raises(sd.InputError, match=r"Cannot open the model.*Check the path"):
            sd.load(path)
        with pytest.raises(sd.InputError, match=r"Cannot write.*Choose a folder"):
            mixed_model().save(path)


@pytest.fixture
def load_changed(tmp_path):
    def load_changed(keys, value):
        document = json.loads((SAVED / "format_1_learnt_noise.json").read_text())
        reduce(getitem, keys[:-1], document)[keys[-1]] = value
        (tmp_path / "model.json").write_text(json.dumps(document))
        return sd.load(tmp_path / "model.json")

    return load_changed


def test_a_newer_format_asks_for_an_upgrade(load_changed):
    with pytest.raises(sd.InputError, match=r"format 99.*Upgrade"):
        load_changed(["version"], 99)


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        (["format"], "other"),
        (["version"], None),
        (["inputs"], []),
        (["inputs", 0, 1, "kind"], "other"),
        (["weights", 0], 0.9),
        (["weights"], [1]),
        (["members"], []),
        (["data", "y", 0], None),
        (["data", "y", 0], -5),
        (["data", "X", 0], [0.5]),
        (["data", "noise"], [0.1]),
        (["members", 0, "kind"], "other"),
        (["members", 0, "log_evidence"], np.nan),
        (["members", 0, "plain", "process", "variance"], -1e-9),
        (["members", 0, "plain", "process", "link", "scale"], 0),
        (["members", 0, "plain", "process", "hyperparameters", 0, 1], [0.0]),
        (["members", 0, "plain", "process", "hyperparameters", 3, 1], []),
        (["members", 0, "plain", "process", "trend", "degree"], 2),
    ],
    ids=str,
)
def test_a_damaged_model_is_refused_when_it_is_opened(load_changed, keys, value):
    with pytest.raises(sd.InputError, match="not a saved model, or is damaged"):
        load_changed(keys, value)


@pytest.mark.parametrize(
    "content",
    [b"", b"a,b\n1,2\n", b"[1]", b'{"format": "sondage model", "vers', b"[" * 100_000, pickle.dumps({"version": 1})],
    ids=["empty", "table", "list", "cut short", "nested", "pickle"],
)
def test_another_kind_of_file_is_refused(tmp_path, content):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(sd.InputError, match="not a saved model"):
        sd.load(tmp_path / "model")
