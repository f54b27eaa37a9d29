"""Latent maps, alone and as inputs of `fit`."""

import json
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA

import sondage as sd
from sondage.space import LatentMap, Region, Space
from sondage.squares import least_squares
from sondage.surrogate.latent import autoencoders, gplvm, linear

PLACES = np.linspace(0, 1, 40)
WAVES = np.array([np.cos(np.pi * k * PLACES) / (1 + k) for k in range(8)])
AMOUNTS = np.random.default_rng(0).normal(size=(300, 8))
SMOOTH = AMOUNTS @ WAVES
QUICK = [sd.GP("squared_exponential")]


@pytest.fixture(autouse=True)
def _short_training(monkeypatch):
    monkeypatch.setattr(autoencoders, "STEPS", 2000)


def bumps(count, seed):
    """They move and widen, which no few straight patterns can follow."""
    centre, width = np.random.default_rng(seed).uniform([0.15, 0.04], [0.85, 0.1], (count, 2)).T[..., None]
    return np.exp(-0.5 * ((PLACES - centre) / width) ** 2)


@cache
def learnt(method):
    return sd.latent_map(bumps(150, 0), 2, method)


def test_pca_is_scikit_learns():
    ours, theirs = sd.latent_map(SMOOTH[:200], 3), PCA(3).fit(SMOOTH[:200])
    new, codes = SMOOTH[200:], ours.encode(SMOOTH[:200])
    assert ours.decode(ours.encode(new)) == pytest.approx(theirs.inverse_transform(theirs.transform(new)), abs=1e-6)
    assert np.cov(codes.T, ddof=0) == pytest.approx(np.eye(3), abs=1e-6)
    assert ours.error(SMOOTH[:200]) ** 2 == pytest.approx(1 - theirs.explained_variance_ratio_.sum())


def test_large_examples_give_the_same_patterns(monkeypatch):
    full = linear.principal(SMOOTH, 3, False).patterns
    monkeypatch.setattr(linear, "LARGEST_FULL_SVD", 10)
    assert linear.principal(SMOOTH, 3, False).patterns == pytest.approx(full, abs=1e-8)


@pytest.mark.parametrize("method", ["gplvm", "vae"])
def test_curved_maps_beat_pca_and_decode_to_plausible_fields(method):
    curved, new = learnt(method), bumps(50, 1)
    assert curved.error(new) < learnt("pca").error(new) / 4
    space, rng = Space({"f": curved}), np.random.default_rng(0)
    searched = [space.expanded(p)["f"] for p in space.decode(Region(space).cover(200, rng))]
    boxed = curved.decode(rng.uniform(-curved.radius, curved.radius, (200, 2)))
    off = [np.quantile(cdist(fields, bumps(5000, 2)).min(axis=1), 0.9) for fields in (searched, boxed)]
    assert off[0] < min(off[1] / 1.5, 0.4 * np.linalg.norm(new.std(axis=0)))
    assert np.min(searched) >= 0
    assert np.mean(space.outside(space.encode(new))) < 0.2


@pytest.mark.parametrize("method", ["pca", "gplvm", "vae"])
def test_a_decoded_field_encodes_to_where_it_came_from(method):
    codes = learnt(method).encode(bumps(20, 3))
    assert learnt(method).encode(learnt(method).decode(codes)) == pytest.approx(codes, abs=1e-5)


def test_the_gplvm_likelihood_is_the_textbook_one_and_its_gradient_is_right():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(9, 3))
    likelihood = gplvm.Likelihood(scores, 2)

    def textbook(theta):
        Z, (length, nugget) = theta[:-2].reshape(9, 2), np.exp(gplvm.GEARING * theta[-2:])
        K = np.exp(-0.5 * cdist(Z, Z, "sqeuclidean") / length**2) + nugget * np.eye(9)
        variance = np.vdot(scores, np.linalg.solve(K, scores)) / scores.size
        return ((Z**2).sum() / 2 - multivariate_normal(cov=variance * K).logpdf(scores.T).sum()) / 3

    a, b = rng.normal(size=(2, 20))
    assert likelihood(a)[0] - likelihood(b)[0] == pytest.approx(textbook(a) - textbook(b))
    assert likelihood(a)[1] == pytest.approx(approx_fprime(a, textbook), abs=1e-5)


def test_a_supervised_map_keeps_what_matters_and_needs_no_jax_once_trained(tmp_path):
    y = np.tanh(AMOUNTS[:, 5] / 2 + AMOUNTS[:, 7] / 2)
    supervised = sd.latent_map(SMOOTH[:250], 2, "supervised", outputs=np.where(np.arange(250) < 150, y[:250], np.nan))
    models = [sd.fit(SMOOTH[:80], y[:80], inputs={"f": m}, pool=QUICK) for m in (supervised, sd.latent_map(SMOOTH, 2))]
    ours, baseline = (np.std(model.predict(SMOOTH[250:]).mean - y[250:]) for model in models)
    assert ours < baseline / 3
    codes = supervised.encode(SMOOTH[250:])
    assert supervised.encode(supervised.decode(codes)) == pytest.approx(codes, abs=1e-5)
    models[0].save(tmp_path / "model")
    script = f"""
import sys; sys.modules["jax"] = None
import sondage as sd
print(sd.load({str(tmp_path / "model")!r}).predict([{SMOOTH[260].tolist()}]).mean[0])
try: sd.latent_map({SMOOTH[:20, :5].tolist()}, 1, "vae")
except sd.InputError as error: print(error)
"""
    value, refusal = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert float(value) == pytest.approx(models[0].predict(SMOOTH[260]).mean[0])
    assert "extra 'deep'" in refusal


def test_decoded_values_keep_the_examples_sign_and_the_limits_that_they_rest_on():
    positive, shares = sd.latent_map(np.exp(SMOOTH), 8), sd.latent_map(SMOOTH.clip(0, 1), 4)
    assert positive.error(np.exp(SMOOTH)) < 1e-6
    assert sd.latent_map(20 + SMOOTH, 8).error(20 + SMOOTH) < 1e-6
    assert sd.latent_map(np.exp(SMOOTH), 3, log=False).sample(500).min() > 0
    assert (shares.sample(500).min(), shares.sample(500).max()) == (0, 1)


def test_fit_takes_fields_in_every_usual_form():
    fields, load = SMOOTH[:40].reshape(-1, 5, 8), np.linspace(0, 1, 40)
    latent, y = sd.latent_map(SMOOTH.reshape(-1, 5, 8), 2), SMOOTH[:40].mean(axis=1) + load
    inputs, flat = {"k": latent, "load": (0, 1)}, SMOOTH[:40]
    forms = [
        {"k": fields, "load": load},
        {"load": load, "K": fields.tolist()},
        pd.DataFrame({"k": list(fields), "load": load}),
        pd.DataFrame(flat, columns=[f"k_{i + 1}" for i in range(40)]).assign(load=load),
        [{"k": k, "load": v} for k, v in zip(fields, load, strict=True)],
        np.column_stack([flat, load]),
        np.column_stack([latent.encode(fields), load]),
    ]
    expected = sd.fit(forms[-1], y, pool=QUICK, inputs=inputs).predict(forms[-1]).mean
    assert expected == pytest.approx(y, abs=0.2)
    for form in forms:
        model = sd.fit(form, y, inputs=inputs, pool=QUICK)
        assert list(model.inputs) in (["k_z1", "k_z2", "load"], ["load", "k_z1", "k_z2"])
        assert model.predict(form).mean == pytest.approx(expected, abs=1e-3)
        for one in (fields[3], flat[3]):
            assert model.predict({"k": one, "load": load[3]}).mean == pytest.approx(expected[[3]], abs=1e-3)
    assert model.predict({"k": [fields[3]], "load": [0, 1]}).mean.shape == (2,)
    assert model.predict({"k": np.array([flat[0], 30 * flat[0]]), "load": 0.5}).outside.tolist() == [False, True]
    assert sd.fit(fields, y, inputs={"k": latent}, pool=QUICK).predict(fields[0]).mean.shape == (1,)


@pytest.mark.parametrize("method", ["pca", "gplvm", "vae"])
def test_a_map_is_stored_as_plain_data(method):
    state = json.loads(json.dumps(Space({"f": learnt(method), "t": (0, 1)}).state()))
    restored = Space.from_state(state)
    assert restored.state() == state
    assert (restored.fields["f"].map.sample(5) == learnt(method).sample(5)).all()
    with pytest.raises(sd.InputError, match="damaged"):
        LatentMap.from_state(state["f_z1"]["map"] | {"shape": [39]})


def test_examples_in_files(tmp_path):
    table = pd.DataFrame(SMOOTH[:30]).add_prefix("k")
    np.save(tmp_path / "a.npy", SMOOTH[:30])
    np.savetxt(tmp_path / "b.txt", SMOOTH[:30])
    table.to_csv(tmp_path / "c.csv")
    table.rename(index="case {}".format).to_csv(tmp_path / "d.csv", sep=";", decimal=",")
    for path in tmp_path.iterdir():
        assert sd.latent_map(path, 2).sample(3) == pytest.approx(sd.latent_map(SMOOTH[:30], 2).sample(3))
    named = sd.latent_map(table, 2)
    assert named.encode(table.iloc[:, ::-1]) == pytest.approx(named.encode(SMOOTH[:30]))
    table.iloc[4, 7] = np.nan
    table.to_csv(tmp_path / "gap.csv")
    with pytest.raises(sd.InputError, match="line 6 has no value for 'k7'"):
        sd.latent_map(tmp_path / "gap.csv", 2)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: sd.latent_map(SMOOTH[0], 2), "one in each row"),
        (lambda: sd.latent_map([[1, 2], [1]], 1), "differ in shape"),
        (lambda: sd.latent_map([[1, 2], [1, np.nan]], 1), r"blank or infinite value at \[1, 1\]"),
        (lambda: sd.latent_map(np.ones((5, 3)), 1), "all the same"),
        (lambda: sd.latent_map(np.zeros((2, 100_001)), 1), "limits"),
        (lambda: sd.latent_map("nowhere.npy", 1), "Cannot read"),
        (lambda: sd.latent_map(SMOOTH, 0), "size is 0"),
        (lambda: sd.latent_map(SMOOTH, 9), "only 8 ways"),
        (lambda: sd.latent_map(SMOOTH[:8], 2, "gplvm"), "needs 12"),
        (lambda: sd.latent_map(SMOOTH, 2, "vea"), "Did you mean 'vae'"),
        (lambda: sd.latent_map(SMOOTH, 2, "supervised"), "needs them"),
        (lambda: sd.latent_map(SMOOTH, 2, "supervised", outputs=[1, 2]), "2 rows for 300"),
        (lambda: sd.latent_map(SMOOTH, 2, log=True), "above 0"),
        (lambda: learnt("pca").decode([1, 2, 3]), "Give 2"),
        (lambda: Space({"f": learnt("pca"), "f_z1": (0, 1)}), "Rename one"),
        (lambda: sd.fit({"f": SMOOTH}, AMOUNTS[:, 0]), "needs a map"),
        (lambda: sd.fit({"f": SMOOTH[:, :9]}, AMOUNTS[:, 0], inputs={"f": learnt("pca")}), r"'f'.*\(40,\)"),
        (lambda: sd.fit({"g": AMOUNTS[:, 1]}, AMOUNTS[:, 0], inputs={"f": learnt("pca")}), "field 'f'"),
    ],
)
def test_bad_input_is_refused(make, words):
    with pytest.raises(sd.InputError, match=words):
        make()


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_least_squares_within_bounds_agrees_with_scipy(seed):
    from scipy.optimize import lsq_linear

    rng = np.random.default_rng(seed)
    A, b = rng.normal(size=(6, 3)), 2 * rng.normal(size=(4, 6))
    found = least_squares(lambda X, rows: X @ A.T - b[rows], np.zeros((4, 3)), np.full(3, 1e-6), (-1, 1), 40, 1e-12)
    assert found.squares == pytest.approx([2 * lsq_linear(A, row, (-1, 1), tol=1e-14).cost for row in b], rel=1e-6)
