"""Studies with an input that is a field, through Python and the command line."""

import json
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partialmethod
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sondage as sd
from tests.cli.table_commands import sondage
from tests.goals.helpers import finished
from tests.study.helpers import with_one_member

PLACES = np.linspace(0, 1, 12)
EXAMPLES = np.random.default_rng(0).normal(size=(60, 2)) @ [np.sin(3 * PLACES), PLACES**2] + 1
EXAMPLES = EXAMPLES.reshape(60, 3, 4)
MAP = sd.latent_map(EXAMPLES, 2)
INPUTS, QUICK = {"k": MAP, "load": (0, 1)}, {"pool": [sd.GP("squared_exponential")]}


def typed(line):
    return sondage(*line.split())


def simulate(k, load):
    assert k.shape == (3, 4)
    return {"gap": ((k - EXAMPLES[0]) ** 2).mean() + (load - 0.3) ** 2, "mean": k.mean() + load, "edge": k[2, 3]}


def test_minimize_answers_with_a_field_and_stays_among_plausible_ones():
    best = finished(INPUTS, sd.Minimize("gap"), simulate, 20, **QUICK).result()
    assert best.inputs == {"k": pytest.approx(EXAMPLES[0], abs=0.03), "load": pytest.approx(0.3, abs=0.03)}
    assert "k = a field of 12 values" in str(best)
    assert np.shape(json.loads(json.dumps(best.summary()))["inputs"]["k"]) == (3, 4)
    study = finished(INPUTS, sd.Maximize("edge"), simulate, 10, **QUICK)
    assert np.linalg.norm(MAP.encode(study.runs.k), axis=1).max() <= MAP.radius + 1e-6
    furthest = EXAMPLES[:, 2, 3].mean() + MAP.radius * EXAMPLES[:, 2, 3].std()
    assert study.result().inputs["k"][2, 3] == pytest.approx(furthest, rel=1e-3)


@pytest.mark.parametrize(
    "goal",
    [
        sd.Learn("gap"),
        sd.LevelSet("mean", below=1.5),
        sd.Pareto(["gap", "mean"]),
        sd.FailureProbability("mean", above=2),
    ],
    ids=lambda goal: goal.kind,
)
def test_any_goal_with_a_rule_on_the_field_and_an_uncertain_input(goal):
    inputs = {"k": MAP, "load": sd.Normal(0.5, 0.1)}
    study = finished(inputs, goal, simulate, 10, rules=lambda k: k.max() < 2.5, **QUICK)
    assert (study.runs.status == "done").all()
    assert max(k.max() for k in study.runs.k) < 2.5
    assert "nan" not in str(study.result())
    assert json.dumps(study.result().summary(), allow_nan=False)
    if goal.kind == "level_set":
        assert study.result().contains({"k": MAP.decode([[-1.5, 0], [1.5, 0]])}).tolist() == [True, False]


def test_telling_and_adding_take_fields():
    study = sd.Study(INPUTS, sd.Learn("gap"), **QUICK)
    first, second = study.ask(2)
    codes = study.runs[["k_z1", "k_z2"]]
    for _ in range(2):
        study.tell(first.id, simulate(**first.inputs), inputs=first.inputs)
    assert study.runs[["k_z1", "k_z2"]].equals(codes)
    told = study.tell(second.id, 1.0, inputs={"k": EXAMPLES[5]})
    assert told.inputs == {"k": pytest.approx(EXAMPLES[5]), "load": second.inputs["load"]}
    assert len(study.add({"k": EXAMPLES[:3], "load": [0, 0.5, 1], "gap": [1, 2, 3]}).added) == 3
    assert not study.add(study.runs).added
    other = sd.Study({"k": sd.latent_map(EXAMPLES[::2], 2), "load": (0, 1)}, sd.Learn("gap"))
    other.add(study.runs)
    assert np.stack(other.runs.k) == pytest.approx(np.stack(study.runs.k), abs=1e-6)
    with pytest.raises(sd.InputError, match=r"Run 1: Input 'k'.*\(3, 4\)"):
        study.tell(1, 1.0, inputs={"k": np.ones(5)}, correct=True)


def test_candidates_are_given_by_their_coordinates():
    with pytest.raises(sd.InputError, match="k_z1, k_z2"):
        sd.Study({"k": MAP}, sd.Learn("y"), candidates={"k": EXAMPLES})
    table = pd.DataFrame(MAP.encode(EXAMPLES), columns=["k_z1", "k_z2"])
    (run,) = sd.Study({"k": MAP}, sd.Learn("y"), candidates=table).ask()
    assert abs(EXAMPLES - run.inputs["k"]).max(axis=(1, 2)).min() < 1e-6


def test_the_map_is_kept_with_the_study_and_never_swapped(tmp_path):
    fields = np.stack(finished(INPUTS, sd.Learn("gap"), simulate, 3, path=tmp_path).runs.k)
    assert (np.stack(sd.Study.open(tmp_path).runs.k) == fields).all()
    # As another machine might learn it from the same examples.
    mirrored = replace(MAP, decoder=[(-weights, biases) for weights, biases in MAP.decoder])
    assert (np.stack(sd.Study(INPUTS | {"k": mirrored}, sd.Learn("mean"), path=tmp_path).runs.k) == fields).all()
    with pytest.raises(sd.InputError, match="other examples"):
        sd.Study(INPUTS | {"k": sd.latent_map(EXAMPLES[1:], 2)}, sd.Learn("gap"), path=tmp_path)


SOLVER = """
import sys
rows = [[float(word) for word in line.split()] for line in '''{{k}}'''.splitlines()]
assert rows == [[float(word) for word in line.split()] for line in open(sys.argv[1])]
print("mean =", sum(map(sum, rows)) / 12, "edge =", {{k_12}}, "rows =", len(rows))
"""
STUDY = f"""
[inputs]
k = {{ examples = "examples.csv", size = 2, shape = [3, 4] }}
[goal]
kind = "calibrate"
measured = {{ mean = {EXAMPLES[0].mean()}, edge = {EXAMPLES[0, 2, 3]} }}
noise = 0.01
[model]
pool = [{{ kernel = "squared_exponential" }}]
[simulator]
command = ['{sys.executable}', "-S", "solver.py", "{{{{k}}}}"]
templates = ["solver.py"]
[simulator.outputs]
mean = {{ pattern = 'mean = (\\S+)' }}
edge = {{ pattern = 'edge = (\\S+)' }}
rows = {{ pattern = 'rows = (\\S+)' }}
"""


@pytest.fixture
def case(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("examples.csv", EXAMPLES.reshape(60, 12), delimiter=",")
    Path("solver.py").write_text(SOLVER)
    Path("study.toml").write_text(STUDY)


@pytest.mark.usefixtures("case")
def test_a_program_gets_the_field_and_the_commands_show_it():
    assert "k  the field in k.field.txt" in typed("check . --run").out
    answer = typed("run . --budget 9 --workers 2 --quiet --json").json["answer"]
    assert np.array(answer["inputs"]["k"]) == pytest.approx(EXAMPLES[0], abs=0.01)
    assert "k = a field of 12 values" in typed("status .").out
    typed("export . --out runs.csv --model model --output edge")
    runs = pd.read_csv("runs.csv")
    assert (runs.rows == 3).all()
    assert runs.k_12.to_numpy() == pytest.approx(runs.edge)
    runs.drop(columns=["k_z1", "k_z2"]).to_csv("fields.csv", index=False)
    assert typed("predict model fields.csv --json").json["mean"] == pytest.approx(runs.edge, abs=1e-3)
    assert not typed("add . runs.csv --json").json["added"]
    typed("ask . --sheet sheet.csv")
    (asked,) = typed("ask . --pending --json").json
    assert np.loadtxt("fields/0010.k.field.txt").tolist() == asked["inputs"]["k"]
    pd.read_csv("sheet.csv").assign(mean=1.0, edge=2.0).to_csv("sheet.csv", index=False)
    assert typed("tell . --table sheet.csv --json").json["updated"] == [10]


@pytest.mark.usefixtures("case")
@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("study.toml", "size = 2, ", "", "size is missing"),
        ("study.toml", "[3, 4]", "[3, 5]", "product is 12"),
        ("study.toml", "examples.csv", "example.csv", "Cannot read"),
        ("study.toml", "size = 2", 'size = 2, metod = "vae"', "Did you mean 'method'"),
        ("study.toml", "size = 2", 'size = 2, method = "supervised", outputs = "drag"', "column of the examples"),
        ("solver.py", "k_12", "k_13", "Unknown input 'k_13'"),
    ],
)
def test_mistakes_are_refused_before_any_run(file, old, new, words):
    Path(file).write_text(Path(file).read_text().replace(old, new))
    with pytest.raises(sd.InputError, match=words):
        sd.Study.open(".").run(budget=1, progress=False)


def test_the_conductivity_example_recovers_the_field(tmp_path, monkeypatch, capsys):
    folder = Path(__file__).parents[2] / "examples" / "conductivity"
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr("sys.argv", ["recover.py", "32"])
    with_one_member(monkeypatch, sd.GP("squared_exponential", structure="isotropic", trend="linear", output_warp="log"))
    with ThreadPoolExecutor(1) as thread:  # All the runs are then chosen at once.
        monkeypatch.setattr(sd.Study, "run", partialmethod(sd.Study.run, workers=32, executor=thread))
        runpy.run_path(str(folder / "recover.py"))
    printed = capsys.readouterr().out
    typical, recovered = (float(line.split()[-1].rstrip("%")) for line in printed.splitlines()[-2:])
    assert recovered < typical / 2
    assert (tmp_path / "conductivity.png").exists()


@pytest.mark.usefixtures("case")
def test_a_dakota_driver_gets_a_variable_for_each_value():
    Path("driver.py").write_text(
        "print(dict(line.split()[::-1] for line in open('params.in'))['k_12'], file=open('results.out', 'w'))"
    )
    Path("study.toml").write_text(
        STUDY.partition("[goal]")[0]
        + f"""
        [goal]
        kind = "learn"
        output = "edge"
        [simulator]
        command = ['{sys.executable}', "-S", "driver.py"]
        protocol = "dakota"
        outputs = {{ edge = {{}} }}
        """
    )
    study = sd.Study.open(".")
    study.run(budget=1, progress=False)
    assert study[1].outputs["edge"] == study[1].inputs["k"][2, 3]
