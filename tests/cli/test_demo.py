from itertools import pairwise

import numpy as np
import pytest
from matplotlib.image import imread
from scipy.stats import norm

from sondage.cli import demo
from tests.cli.table_commands import refusal, sondage


@pytest.fixture(scope="module")
def history():
    return list(demo.steps(0))


def test_each_step_runs_the_best_point_of_a_latin_hypercube(history):
    assert [step.model.rows for step in history] == list(range(6, 22))
    for step in history[:-1]:
        assert np.sort(step.candidates * 10).astype(int).tolist() == list(range(100))
        assert step.next_run[0] == step.candidates[step.model.value_of_information(step.candidates).argmax()]


def test_weights_follow_equation_11(history):
    assert list(history[0].model.weights.values()) == pytest.approx([1 / 3] * 3)
    for before, after in pairwise(history[:5]):
        site, result = before.next_run
        forecasts = [before.model.member(name).predict([site], noise=True) for name in before.model.weights]
        updated = np.array([norm.pdf(result, p.mean[0], p.std[0]) for p in forecasts]) * before.model.pool.weights
        assert after.model.pool.weights == pytest.approx(updated / updated.sum(), abs=0.01)


def test_it_ends_as_the_paper_does(history):
    first, last = history[0], history[-1]
    assert last.gains.max() < first.gains.max() / 10
    assert last.actual_error < min(first.actual_error / 3, demo.NOISE**2)
    assert max(last.model.weights.values()) > 0.6
    assert all(member.q2 > 0.8 for member in last.model.validate().members.values())


def test_the_command_draws_all_eleven_figures(tmp_path, history, monkeypatch):
    monkeypatch.setattr(demo, "steps", {0: history}.get)
    printed = sondage("demo", "--out", tmp_path / "new" / "figures")
    files = sorted((tmp_path / "new" / "figures").glob("*.png"))
    assert {int(file.name[:2]) for file in files} == set(range(1, 12))
    assert all(imread(file)[..., :3].std() > 0.05 for file in files)
    assert "  15   21" in printed.out


def test_a_file_in_place_of_the_folder(tmp_path):
    (tmp_path / "taken").touch()
    assert "Choose another with --out" in refusal("demo", "--out", tmp_path / "taken")
