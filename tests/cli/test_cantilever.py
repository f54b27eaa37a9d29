import shutil
from pathlib import Path

import pytest
from scipy.integrate import quad

import sondage as sd
from tests.cli.table_commands import sondage
from tests.study.helpers import add_one_member

EXAMPLE = Path(__file__).parents[2] / "examples" / "cantilever"


def beam_theory(length, root_height, tip_height):
    """Euler and Bernoulli's tip deflection, by the unit load method."""

    def curvature(x):
        height = root_height + (tip_height - root_height) * x / length
        return 1000 * (length - x) / (210_000 * 30 * height**3 / 12)

    return quad(lambda x: curvature(x) * (length - x), 0, length)[0]


@pytest.mark.skipif(not shutil.which("ccx"), reason="needs CalculiX")
def test_the_cantilever_agrees_with_beam_theory(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "beam", ignore=shutil.ignore_patterns("runs", "journal.jsonl", ".*"))
    add_one_member(folder, 'output_warp = "log"')
    assert "fidelity     medium" in sondage("check", folder, "--run", "--fidelity", "medium").out
    assert sondage("run", folder, "--budget", 100, "--workers", 2, "--json").json["spent"] <= 100
    study = sd.Study.open(folder)
    runs = study.runs
    share = runs.deflection / [beam_theory(r.length, r.root_height, r.tip_height) for r in runs.itertuples()]
    assert set(runs.status) == {"done"}
    assert share[runs.fidelity == "fine"].tolist() == pytest.approx([1] * (runs.fidelity == "fine").sum(), abs=0.02)
    assert share[runs.fidelity == "coarse"].mean() < share[runs.fidelity == "medium"].mean() < 0.98
    middle = {"length": 600, "root_height": 55, "tip_height": 30}
    assert study.model().predict(middle).mean[0] == pytest.approx(beam_theory(**middle), rel=0.1)
