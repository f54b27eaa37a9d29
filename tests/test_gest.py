import math
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from gest_api.vocs import VOCS, ContinuousVariable

import sondage as sd
from sondage.gest import Generator

EXAMPLE = Path(__file__).parents[1] / "examples" / "libensemble" / "optimise.py"
X = {"x": [0, 1]}


@pytest.mark.parametrize(
    ("given", "goal"),
    [
        ({"objectives": {"f": "MAXIMIZE"}}, sd.Maximize("f")),
        ({"objectives": {"f": "EXPLORE", "g": "EXPLORE"}}, sd.Learn("f", "g")),
        ({"objectives": {"f": "MAXIMIZE", "g": "MINIMIZE"}}, sd.Pareto("g", "f")),
        (
            {"objectives": {"f": "MINIMIZE"}, "constraints": {"c": ["BOUNDS", 1, 2], "d": ["GREATER_THAN", 0]}},
            sd.Minimize("f", constraints=[sd.Above("c", 1), sd.Below("c", 2), sd.Above("d", 0)]),
        ),
    ],
)
def test_the_goal_is_that_of_the_vocs(given, goal):
    assert repr(goal) in repr(Generator(VOCS(variables=X, **given)).study)


def test_points_hold_only_declared_values():
    sets = {"grid": {2, 4, 6}, "tenths": {0.1, 0.2, 0.1 + 0.2}, "uneven": {1, 2, 10}, "alloy": {"steel", "brass"}}
    variables = {"n": ContinuousVariable(domain=[1, 9], dtype=int), **sets}
    generator = Generator(VOCS(variables=variables, objectives={"f": "MINIMIZE"}, constants={"g": 9.81}), batch_size=5)
    points = generator.suggest()
    assert [point["_id"] for point in points] == [1, 2, 3, 4, 5]
    for point in points:
        assert all(point[name] in values for name, values in sets.items())
        assert (type(point["n"]), type(point["grid"]), point["g"]) == (int, int, 9.81)


def test_results_failures_and_points_from_elsewhere():
    generator = Generator(VOCS(variables=X, objectives={"f": "MINIMIZE"}, observables={"mass"}))
    first, second, third, _ = generator.suggest(4)
    with pytest.raises(ValueError, match="no run 99"):
        generator.ingest([first | {"f": 1.0}, second | {"f": 1.0, "_id": 99}])
    assert len(generator.study.pending) == 4
    elsewhere = [{"x": 0.25, "f": 3.0}, {"x": 0.75, "f": None}]
    mine = [first | {"f": 1.0, "mass": 7, "host": "n1"}, second | {"f": math.nan}, {"x": third["x"], "f": 2.0}]
    generator.ingest(mine + elsewhere)
    generator.finalize()
    runs = generator.study.runs
    assert runs.status.tolist() == ["done", "failed", "done", "cancelled", "done", "failed"]
    assert (runs.f.dropna().tolist(), runs.mass[0]) == ([1, 2, 3], 7)


def test_a_copy_for_another_process_shares_the_study(tmp_path):
    generator = Generator(VOCS(variables=X, objectives={"f": "MINIMIZE"}), path=tmp_path)
    copy = pickle.loads(pickle.dumps(generator))
    copy.ingest([copy.suggest(1)[0] | {"f": 2.0}])
    assert generator.study.runs.f.tolist() == [2]


def test_refusals():
    generator = Generator(VOCS(variables={"alloy": {"steel", "brass"}}, objectives={"f": "MINIMIZE"}))
    with pytest.raises(ValueError, match="only 2 are left"):
        generator.suggest(3)
    assert len(generator.suggest(2)) == 2
    with pytest.raises(ValueError, match="give a goal"):
        Generator(VOCS(variables=X, objectives={"f": "EXPLORE"}, constraints={"c": ["LESS_THAN", 0]}))
    with pytest.raises(ValueError, match="contextual"):
        Generator(VOCS(variables={**X, "weather": "CONTEXTUAL"}, objectives={"f": "MINIMIZE"}))


def test_it_drives_libensemble(tmp_path):
    one_member = "import sondage as sd; sd.Study.__init__.__kwdefaults__['pool'] = sd.GP('squared_exponential')"
    script = f"{one_member}; import runpy; runpy.run_path({str(EXAMPLE)!r}, run_name='__main__')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=300)
    study = sd.Study.open(tmp_path / "can")
    assert (study.runs.status == "done").sum() == 12
    # The can of least area that holds a third of a litre.
    assert study.result().value == pytest.approx(3 * (2 * math.pi * 330**2) ** (1 / 3), rel=0.02)
