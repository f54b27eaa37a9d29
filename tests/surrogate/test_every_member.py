"""Every kind of member obeys the contract, saves and loads, and can be named in study.toml."""

import json
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

import sondage as sd
from sondage.gp import draws, formulas, layered
from tests.gp.textbook import differences

KINDS = [
    {"kernel": "matern(nu=1.2) * periodic(period=3)[a] + linear[b]"},
    {"kernel": "neural_network + polynomial[a]", "output_warp": "yeo_johnson"},
    {"output_bounds": [0, 9], "input_warp": "beta"},
    {"output_warp": "monotone", "input_warp": "log", "noise_model": "varying"},
    {"structure": "front"},
    {"ridges": 2, "input_warp": "power"},
    {"structure": "groups", "output_warp": "sigmoid", "input_warp": "sigmoid"},
    {"input_warp": "manifold"},
    {"layers": 2},
    {"name": "sampled"},
]
every_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: sd.GP(**kind).label)


@pytest.fixture(autouse=True)
def short_searches(monkeypatch):
    for name, value in {"STARTS": 1, "STEPS": 8, "WARM_UP": 1, "DRAWS": 4, "MOST_STEPS": 2}.items():
        monkeypatch.setattr(layered, name, value)
    for name, value in {"WARM_UP": (4, 2), "DRAWS_PER_ROUND": 4, "MOST_ROUNDS": 1}.items():
        monkeypatch.setattr(draws, name, value)
    monkeypatch.setattr("sondage.surrogate.choosing.DRAWS", 4)


def simulate(a, b):
    return {"y": 3 + np.sin(2 * a) + b**2, "z": a * b}


def table(count, seed=0):
    frame = pd.DataFrame(np.random.default_rng(seed).random((count, 2)) * [2, 1], columns=["a", "b"])
    return frame.assign(**simulate(frame.a, frame.b))


def method(kind):
    return "mcmc" if kind.get("name") == "sampled" else "optimize"


def model_of(kind, runs):
    return sd.fit(runs[["a", "b"]], runs.y, pool=sd.GP(**kind), hyperparameters=method(kind))


@every_kind
def test_contract_and_storage(kind, tmp_path):
    runs, more = table(40), table(2, seed=1)
    runs.y += 0.03 * np.random.default_rng(0).standard_normal(40)
    model, points = model_of(kind, runs), table(5, seed=2)
    assert list(model.weights) == list(model.validate().members) == [sd.GP(**kind).label]
    assert np.sqrt(np.mean((model.predict(points).mean - points.y) ** 2)) < 0.5 * runs.y.std()

    member, X = model.pool.members[-1].plain, model.space.encode(points)
    view, added = member.at(X), model.pool.measured(model.space.encode(more), more.y.to_numpy())
    np.testing.assert_allclose(view.covariance(view).diagonal(), view.variance, rtol=1e-4)
    for found, moment in zip(member.gradients(X), ("mean", "variance"), strict=True):
        expected = differences(lambda at, moment=moment: getattr(member.at(at), moment), X, 1e-5)
        np.testing.assert_allclose(found, expected, atol=2e-3 * abs(expected).max())
    new, z = member.at(added.X), member.link.latent(added.y)
    gain = view.covariance(new) @ np.linalg.inv(new.covariance(new) + np.diag(member.noise(added.X, z)))
    np.testing.assert_allclose(member.condition(added).at(X).mean, view.mean + gain @ (z - new.mean), atol=1e-4)

    model.save(tmp_path / "model.json")
    loaded = sd.load(tmp_path / "model.json")
    assert (loaded.diagnostics, loaded.validate().groups) == (model.diagnostics, model.validate().groups)
    np.testing.assert_allclose(
        loaded.predict(points, noise=True).interval(), model.predict(points, noise=True).interval()
    )


@every_kind
def test_a_study_file_names_it(kind, tmp_path):
    member = ", ".join(f"{key} = {json.dumps(value)}" for key, value in kind.items())
    (tmp_path / "study.toml").write_text(
        '[inputs]\na = { low = 0, high = 2 }\nb = { low = 0, high = 1 }\n[goal]\nkind = "learn"\noutput = "y"\n'
        f'[model]\npool = [{{ {member} }}]\nhyperparameters = "{method(kind)}"\n'
    )
    study = sd.Study.open(tmp_path)
    study.add(table(12))
    study.run(simulate, budget=14, progress=False)
    assert (study.runs.status == "done").sum() == 14
    assert list(sd.Study.open(tmp_path).model().weights) == [sd.GP(**kind).label]
    assert sd.GP(**json.loads(json.dumps(asdict(sd.GP(**kind))))) == sd.GP(**kind)


@every_kind
@pytest.mark.parametrize("y", [[3.0], [3.0] * 5, [1, 4, 2, 3.0]], ids=["one run", "equal", "four runs"])
def test_the_fewest_runs(kind, y):
    law = model_of(kind, table(len(y)).assign(y=y)).predict(table(3, seed=1))
    assert np.isfinite(law.mean).all()
    assert (law.std > 0).all()


def test_a_manifold_needs_jax_only_to_be_fitted(tmp_path):
    model = model_of({"input_warp": "manifold"}, table(12))
    model.save(tmp_path / "model.json")
    script = """
import sys; sys.modules["jax"] = None
import sondage as sd
print(sd.load(sys.argv[1]).gradient([[1, 0.5]])[0, 0])
sd.fit([[0], [1], [2]], [0, 1, 3], pool=sd.GP(input_warp="manifold"))
"""
    ended = subprocess.run([sys.executable, "-c", script, tmp_path / "model.json"], capture_output=True, text=True)
    assert float(ended.stdout) == pytest.approx(model.gradient([[1, 0.5]])[0, 0])
    assert "pip install '.[deep]'" in ended.stderr


def test_a_saved_model_holds_only_the_name_of_your_kernel(tmp_path):
    sd.define_kernel("bell", lambda r: np.exp(-r * r / 2), lambda r: -r * np.exp(-r * r / 2))
    own, built_in = (model_of({"kernel": name}, table(8)) for name in ("bell", "squared_exponential"))
    np.testing.assert_allclose(own.predict(table(4, 1)).mean, built_in.predict(table(4, 1)).mean, rtol=1e-5)
    own.save(tmp_path / "model.json")
    del formulas.OWN_PROFILES["bell"]
    with pytest.raises(sd.InputError, match=r"'bell'.*define_kernel"):
        sd.load(tmp_path / "model.json")


@pytest.mark.parametrize("kernel", ["periodic[hour] + linear", "periodic(period=24)[Hour] + linear"])
def test_a_period_is_found_or_given_in_the_units_of_its_input(kernel):
    hour = np.random.default_rng(0).uniform(100, 300, 70)
    y = np.exp(np.sin(2 * np.pi * hour / 24)) + hour / 100
    model = sd.fit(pd.DataFrame({"hour": hour}), y, pool=sd.GP(kernel))
    np.testing.assert_allclose(model.predict(hour[:9, None] + 240).mean, y[:9] + 2.4, atol=0.02)


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ({"kernel": "linear[c]"}, "'c'.*a, b"),
        ({"layers": 4}, "layers is 4"),
        ({"output_bounds": (0, 1)}, "results run from"),
        ({"output_bounds": (1, 0)}, "low below high"),
        ({"kernel": "linear + matern", "structure": "groups"}, "one radial kernel"),
        ({"layers": 2, "approximation": "vecchia"}, "needs an exact member"),
    ],
)
def test_bad_members_are_refused(kind, words):
    with pytest.raises(sd.InputError, match=words):
        model_of(kind, table(6))
