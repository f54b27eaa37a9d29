import json
import math
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sondage as sd
from sondage.study.events import Amended
from tests.study.helpers import SIMULATOR, TOML, edit, on_disk, quick, statuses

LINE = {"a": (0.0, 1.0)}
COSTS = {"coarse": 1, "fine": 5}
LEVELS = """
[fidelities.coarse]
cost = 1
values = { bias = 0.5 }

[fidelities.fine]
cost = 4
values = { bias = 0 }
"""


def pair(a, fidelity):
    return math.sin(6 * a) if fidelity == "fine" else 0.5 * math.sin(6 * a) + a - 3


def two(fidelities=COSTS, **options):
    return quick(LINE, fidelities=fidelities, **options)


def cost_of(study, costs=COSTS):
    runs = study.runs
    counted = runs[runs.status.isin(["done", "failed", "pending"])]
    return sum(Fraction(str(costs[name])) for name in counted.fidelity)


def program(folder, levels=LEVELS):
    on_disk(folder, TOML + SIMULATOR + levels)
    (folder / "solver.py").write_text('print("y =", {{a}} + {{b}} + {{bias}})')
    return folder


def with_both_levels(folder):
    study = sd.Study.open(program(folder))
    study.add([{"a": 0.5, "b": b, "fidelity": name, "y": b} for b in (0, 1) for name in ("coarse", "fine")])
    return study


def test_a_study_spends_its_cost_on_both_fidelities_and_answers_for_the_top():
    study = two(goal=sd.Minimize("y"))
    study.run(pair, 36, progress=False)
    assert set(study.runs.fidelity) == set(COSTS)
    assert 31 < cost_of(study) <= 36
    assert all(run.y == pair(run.a, run.fidelity) for run in study.runs.itertuples())
    assert study.result().value == pytest.approx(-1, abs=0.05)
    assert "the budget of 36 is spent" in study.result().stopped
    fine = (study.runs.fidelity == "fine").sum()
    assert f"fine: {fine} done; {5 * fine} spent, at 5 a run." in str(study.status())


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.sampled_from([0.1, 0.07]), st.sampled_from([0.3, 0.45]), st.integers(5, 14), st.integers(1, 4))
def test_the_budget_holds_with_workers_failures_and_resumes(cheap, dear, tenths, workers):
    costs, made = {"coarse": cheap, "fine": dear}, []

    def flaky(a, fidelity):
        made.append(Fraction(str(costs[fidelity])))
        return math.nan if fidelity == "coarse" and a > 0.8 else pair(a, fidelity)

    study = two(costs)
    for budget in (tenths, tenths, tenths + 3):
        with ThreadPoolExecutor(workers) as threads:
            study.run(flaky, budget / 10, executor=threads, progress=False)
        assert 0 < sum(made) == cost_of(study, costs) <= Fraction(budget, 10)


def test_costs_add_up_as_decimals():
    study = two({"only": 0.1})
    study.run(lambda a, fidelity: a, 0.3, progress=False)
    assert len(study.runs) == 3
    assert study.status().stopped == "the budget of 0.3 is spent"


def test_a_retry_waits_for_a_budget_that_covers_it():
    study = two({"fine": 5})
    study.cancel(study.ask()[0].id)
    study.run(pair, 10, progress=False)
    study.retry(1)
    study.run(pair, 14, progress=False)
    assert statuses(study) == ["pending", "done", "done"]
    assert "does not cover the pending runs (1)" in study.status().stopped
    study.run(pair, 15, progress=False)
    assert statuses(study) == ["done"] * 3


@pytest.mark.parametrize("broken", COSTS)
def test_a_fidelity_that_always_crashes_stops_the_driver_and_is_made_again_once_mended(broken):
    study = two()
    for _ in range(3):
        with pytest.raises(sd.SondageError, match=f"(?s)first runs at the fidelity '{broken}' all failed.*ZeroDiv"):
            study.run(lambda a, fidelity: pair(a, fidelity) / (fidelity != broken), 40, progress=False)
    failed = study.runs.query("status == 'failed'")
    assert len(failed) == (5 if broken == "coarse" else 2)
    study.run(pair, float(cost_of(study)), progress=False)
    assert set(statuses(study)) == {"done"}


@pytest.mark.parametrize(
    ("fidelities", "message"),
    [
        ({"coarse": 0, "fine": 1}, "cost of the fidelity 'coarse' is 0"),
        ({"coarse": 1, "fine": math.inf}, "'fine' is inf"),
        ({"coarse": 1, "fine": None}, "'fine' has no cost"),
        ({"fine": 30, "coarse": 1}, "cheapest first"),
        (["fine", "Fine"], "listed twice"),
        ([0, 1], "0 is no name"),
        ("fine", "list of names"),
    ],
)
def test_bad_fidelities_are_refused(fidelities, message):
    with pytest.raises(sd.InputError, match=message):
        two(fidelities)


def test_mistakes_are_refused_before_any_run():
    study = two()
    with pytest.raises(sd.InputError, match="Name its arguments a, fidelity"):
        study.run(lambda a: a, 20)
    with pytest.raises(sd.InputError, match=r"budget of 4 is less .* fine, costs \(5\)"):
        study.run(pair, 4)
    with pytest.raises(sd.InputError, match="'fidelity' is a column"):
        quick({"fidelity": (0, 1)}, fidelities=COSTS)
    assert study.runs.empty


def test_a_run_really_made_at_another_fidelity():
    study = two()
    run = next(run for run in study.ask(12, budget=30) if run.fidelity == "fine")
    assert cost_of(study) <= 30
    with pytest.raises(sd.InputError, match=r"Unknown fidelity 'course'. Did you mean 'coarse'"):
        study.tell(run.id, 1.0, fidelity="course")
    assert study.tell(run.id, 1.0, fidelity="Coarse").fidelity == "coarse"
    with pytest.raises(sd.InputError, match="fidelity = 'coarse', not 'fine'"):
        study.tell(run.id, 1.0, fidelity="fine")
    assert study.status().findings is None
    assert "'fine'" in str(study.status())
    with pytest.raises(sd.InputError, match="'fine'"):
        study.result()


def test_costs_are_learnt_from_run_times(tmp_path):
    def slow(a, fidelity):
        time.sleep(0.05 if fidelity == "fine" else 0.01)
        return pair(a, fidelity)

    study = two(["coarse", "fine"], path=tmp_path / "one")
    study.run(slow, 0.3, progress=False)
    runs, state = study.runs, study.status()
    assert runs.fidelity[:2].tolist() == ["coarse", "fine"]
    assert state.spent == pytest.approx(runs.seconds.sum())
    assert runs.seconds[:-1].sum() < 0.3
    assert state.fidelities["fine"]["cost"] == pytest.approx(runs.query("fidelity == 'fine'").seconds.mean(), abs=1e-3)
    assert sd.Study.open(shutil.copytree(tmp_path / "one", tmp_path / "copy")).ask(2) == study.ask(2)


def test_times_are_told_for_runs_by_hand():
    study = two(["coarse", "fine"])
    study.add([{"a": 0.1, "fidelity": "coarse", "y": 1, "seconds": 60}, {"a": 0.2, "fidelity": "coarse", "y": 2}])
    assert "0 s spent, at about 600 s a run, a guess" in str(study.status())
    study.tell(study.ask()[0].id, 3, fidelity="fine")
    study.tell(3, 3, seconds=900)
    assert study.status().spent == 60 + 60 + 900
    with pytest.raises(sd.InputError, match=r"seconds = 900.0, not 9.0"):
        study.tell(3, 3, seconds=9)


def test_tables_keep_fidelities_apart():
    study = two()
    table = pd.DataFrame({"a": [0.5, 0.5], "Mesh": ["coarse", "FINE"], "y": [1.0, 1.0]})
    with pytest.raises(sd.InputError, match="no column 'fidelity'"):
        study.add(table)
    assert study.add(table[:1].drop(columns="Mesh"), fidelity="coarse").added == [1]
    assert study.add(table[::-1], fidelity="mesh").added == [2]
    assert study.add(study.runs).unchanged == [1, 2]
    assert study.runs.fidelity.tolist() == ["coarse", "fine"]
    for cells, message in [(["fine", "medium"], "Row 1: Unknown fidelity 'medium'"), (["fine", None], "Row 1.*blank")]:
        with pytest.raises(sd.InputError, match=message):
            study.add(table.assign(fidelity=cells))
    with pytest.raises(sd.InputError, match="would be mixed"):
        quick(LINE).add(study.runs)


def test_each_fidelity_runs_its_own_case(tmp_path):
    own = f"""
        [fidelities.formula]
        cost = 0.5
        command = [{sys.executable!r}, "-S", "-c", "print(len('{{{{fidelity}}}}') + {{{{a}}}})"]
        templates = false
        ignores = ["b"]
        outputs.y = {{ pattern = '(.+)' }}
    """
    study = sd.Study.open(program(tmp_path, own + LEVELS))
    study.cancel(*(run.id for run in study.ask(3)))
    for run_id, name in enumerate(["formula", "coarse", "fine"], 1):
        study.core.journal.record(Amended(id=run_id, inputs={"a": 1.0, "b": 0.25}, fidelity=name))
    study.retry(1, 2, 3)
    study.run(budget=5.5, workers=3, progress=False)
    assert study.runs.y.tolist() == [8, 1.75, 1.25]
    assert study.reread() == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{ bias = 0 }", "{ bais = 0 }", "fidelity 'fine': In solver.py: Unknown input or value 'bias'"),
        ("{ bias = 0 }", "{ bias = 0, cells = 9 }", "No template or command word has {{cells}}"),
        ("{ bias = 0 }", "{ bias = 0, a = 9 }", "values has 'a'"),
        ("{ bias = 0 }", "{ bias = 0.5 }", "'coarse' and 'fine' would run the very same case"),
        ("{ bias = 0 }", "4", "values is 4"),
        ("cost = 4", "cost = -4", "fidelity 'fine' is -4"),
        ("cost = 4", "cost = 4\ncells = 9", "Unknown key of .fidelities.fine. 'cells'.*in values"),
        ("cost = 4", "cost = 4\ntimeout = 0", "fidelity 'fine': simulator.timeout has 0"),
        ("cost = 4", "cost = 4\nsamples = [2, 8]", "Move it to the top"),
    ],
)
def test_mistakes_in_the_file_name_the_fidelity(tmp_path, old, new, message):
    edit(program(tmp_path) / "study.toml", old, new)
    with pytest.raises(sd.InputError, match=message):
        sd.Study.open(tmp_path).run(budget=9)


def test_a_new_fidelity_or_cost_keeps_the_runs(tmp_path):
    with_both_levels(tmp_path)
    edit(
        tmp_path / "study.toml",
        "[fidelities.fine]\ncost = 4",
        "[fidelities.mid]\ncost = 2\nvalues.bias = 0.1\n[fidelities.fine]\ncost = 7",
    )
    study = sd.Study.open(tmp_path)
    assert study.status().spent == 16
    assert study.model().fidelities[-1] == "fine"
    assert len(study.ask(2)) == 2


def test_a_changed_fidelity_puts_only_its_own_runs_in_question(tmp_path):
    with_both_levels(tmp_path)
    edit(tmp_path / "study.toml", "bias = 0.5", "bias = 0.7")
    study = sd.Study.open(tmp_path)
    with pytest.raises(sd.InputError, match=r"(?s)the value of bias changed at coarse.*only those at coarse"):
        study.ask()
    study.old_runs("drop")
    assert statuses(sd.Study.open(tmp_path)) == ["dropped", "done"] * 2
    assert study.ask()


def test_a_renamed_fidelity_waits_for_the_word(tmp_path):
    with_both_levels(tmp_path)
    edit(tmp_path / "study.toml", "fidelities.fine", "fidelities.best")
    study = sd.Study.open(tmp_path)
    for refused in (study.ask, study.model):
        with pytest.raises(sd.InputError, match="the fidelity 'fine' went"):
            refused()
    study.old_runs("keep", fidelity="best")
    assert study.runs.fidelity.tolist() == ["coarse", "best"] * 2


def test_a_plain_study_gains_fidelities_and_cannot_lose_them_by_mixing(tmp_path):
    quick(LINE, path=tmp_path).run(lambda a: pair(a, "fine"), 3, progress=False)
    study = two(path=tmp_path)
    assert "the study gained fidelities" in str(study.status())
    with pytest.raises(sd.InputError, match="Say at which fidelity"):
        study.old_runs("keep")
    study.old_runs("keep", fidelity="fine")
    assert study.status().spent == 15
    study.add([{"a": 0.3, "y": 1}], fidelity="coarse")
    with pytest.raises(sd.InputError, match="would be mixed"):
        quick(LINE, path=tmp_path).old_runs("keep")
    assert statuses(two(path=tmp_path)) == ["done"] * 4


def test_a_resumed_study_makes_the_same_runs(tmp_path):
    def interrupted(a, fidelity):
        if len(calls) == 9:
            raise KeyboardInterrupt
        calls.append(a)
        return pair(a, fidelity)

    calls, whole = [], two()
    whole.run(pair, 26, progress=False)
    with pytest.raises(KeyboardInterrupt):
        two(path=tmp_path).run(interrupted, 26, progress=False)
    resumed = sd.Study.open(tmp_path)
    resumed.run(pair, 26, progress=False)
    pd.testing.assert_frame_equal(resumed.runs, whole.runs)


def test_hyperparameters_reach_the_journal_and_the_adviser(tmp_path):
    study = sd.Study.open(on_disk(tmp_path, TOML + 'hyperparameters = "MCMC"'))
    assert json.loads((tmp_path / "journal.jsonl").read_text().splitlines()[1])["model"]["hyperparameters"] == "mcmc"
    assert study.core.view().options.hyperparameters == "mcmc"
    with pytest.raises(sd.InputError, match="Unknown hyperparameters 'guess'"):
        quick(hyperparameters="guess")
