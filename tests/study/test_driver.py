import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from loky import cpu_count
from threadpoolctl import threadpool_info, threadpool_limits

import sondage as sd
from benchmarks.campaigns import kill_drivers
from sondage.gp import linalg
from sondage.study import driver
from sondage.study.advice import Advice
from tests.simulators.helpers import PATIENCE, is_gone, starts, until
from tests.study.helpers import SQUARE, edit, quick, statuses, wave, with_solver


def test_a_study_learns_its_function_and_stops_at_the_target():
    study = sd.Study(SQUARE, sd.Learn("y", rmse=0.01))
    study.run(wave, 60, progress=False)
    X = np.random.default_rng(0).random((200, 2)) * [2, 1]
    errors = study.model("y").predict(X).mean - [wave(*x) for x in X]
    assert len(study.runs) < 40
    assert np.sqrt(np.mean(errors**2)) < 0.03
    assert "target" in study.result().stopped
    assert "not worthwhile" in str(study.status())


def test_reopening_moving_and_looking_do_not_change_the_runs(tmp_path):
    undisturbed = sd.Study(SQUARE, sd.Learn("y"), seed=3)
    undisturbed.run(wave, 11, progress=False)
    sd.Study(SQUARE, sd.Learn("y"), seed=3, path=tmp_path / "0")
    for budget in range(1, 12):
        study = sd.Study.open((tmp_path / str(budget - 1)).rename(tmp_path / str(budget)))
        if budget in (2, 6, 7, 10):
            study.status(refresh=True)
        study.run(wave, budget, progress=False)
    assert study.runs.equals(undisturbed.runs)
    assert study.result() == undisturbed.result()
    assert '"memory"' in (tmp_path / "11" / "journal.jsonl").read_text()


@pytest.mark.skipif(os.name != "posix", reason="needs a fork server")
def test_a_driver_killed_at_random_makes_the_same_runs(tmp_path):
    landed, is_same = kill_drivers(tmp_path, kills=5, budget=12, seed=1)
    assert landed
    assert is_same


def test_the_budget_counts_earlier_pending_and_failed_runs_but_not_cancelled_ones():
    study = quick()
    study.add([{"a": 1, "b": 0.5, "y": 0.3}])
    study.ask(3)
    study.fail(2)
    study.cancel(3)
    for _ in range(2):
        study.run(wave, 5, progress=False)
        assert statuses(study) == ["done", "failed", "cancelled", "pending", "done", "done"]


def test_a_free_worker_gets_a_run_while_another_is_still_busy():
    calls, last_began = [], threading.Event()

    def simulate(a, b):
        calls.append(a)
        if len(calls) == 10:
            last_began.set()
        return wave(a, b) if a != calls[0] or last_began.wait(PATIENCE) else None

    study = quick()
    with ThreadPoolExecutor(2) as threads:
        study.run(simulate, 10, executor=threads, progress=False)
    assert statuses(study) == ["done"] * 10
    assert len(set(calls)) == 10


@pytest.fixture
def no_thread_limits(monkeypatch):
    for name in [name for name in os.environ if name.endswith("_THREADS")]:
        monkeypatch.delenv(name)


@pytest.mark.usefixtures("no_thread_limits")
def test_programs_share_the_cores_unless_the_user_has_set_a_limit(tmp_path, monkeypatch):
    study = sd.Study.open(with_solver(tmp_path, 'print("y =", os.environ["OMP_NUM_THREADS"])'))
    study.run(budget=1, workers=2, progress=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "777")
    study.run(budget=2, workers=2, progress=False)
    assert study.runs.y.tolist() == [max(cpu_count() // 2, 1), 777]


@pytest.mark.usefixtures("no_thread_limits")
def test_workers_are_processes_that_take_a_lambda_and_share_the_cores():
    study = quick()
    study.run(lambda a, b: {"y": int(os.environ["OMP_NUM_THREADS"]), "pid": os.getpid()}, 4, workers=2, progress=False)
    assert set(study.runs.y) == {max(cpu_count() // 2, 1)}
    assert study.runs.pid.nunique() == 2
    assert os.getpid() not in set(study.runs.pid)


def test_even_a_large_fit_keeps_to_one_thread_while_runs_are_under_way(monkeypatch):
    monkeypatch.setattr(linalg, "ROWS_WORTH_THREADS", 1)
    threads, propose, chosen = [], Advice.propose, threading.Event()

    def watched(advice, *given):
        threads.append(max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"))
        if len(threads) == 2:
            chosen.set()
        return propose(advice, *given)

    monkeypatch.setattr(Advice, "propose", watched)
    monkeypatch.setattr(driver, "MOST_CHOSEN_AT_ONCE", 1)
    study = quick()
    study.add([{"a": 1, "b": 0.5, "y": 0.3}])
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(2) as executor:
        study.run(lambda a, b: chosen.wait(PATIENCE), 3, executor=executor, progress=False)
    assert threads == [2, 1]


def test_runs_keep_out_of_a_region_that_crashes():
    study = quick()
    study.run(lambda a, b: wave(a, b) / (a < 1.5), 40, progress=False)
    failed = study.runs.query("status == 'failed'")
    assert failed.reason.str.contains("ZeroDivisionError").all()
    assert len(failed) > 0
    assert (failed.id > 20).sum() <= 3


def test_first_runs_that_all_crash_stop_the_study_and_are_made_again_once_it_is_mended():
    study = quick()
    with pytest.raises(sd.SondageError, match=r"(?s)first runs all failed.*KeyError: 'mesh'"):
        study.run(lambda a, b: {}["mesh"], 30, progress=False)
    assert statuses(study) == ["failed"] * 5
    study.run(wave, 6, progress=False)
    assert statuses(study) == ["done"] * 6


def test_a_study_can_be_pressed_on_past_first_crashes_that_are_real():
    crashing = []

    def simulate(a, b):
        if len(crashing) < 5:
            crashing.append(a)
        return None if a in crashing else wave(a, b)

    study = quick()
    with pytest.raises(sd.SondageError, match="first runs"):
        study.run(simulate, 8, progress=False)
    study.run(simulate, 8, progress=False)
    assert statuses(study) == ["failed"] * 5 + ["done"] * 3


def test_faults_are_retried_cost_nothing_and_end_the_driver_if_they_last(monkeypatch):
    monkeypatch.setattr(driver, "RETRY_PAUSES", (0, 0, 0))
    faults = [2]

    def simulate(a, b):
        if faults[0]:
            faults[0] -= 1
            raise OSError(errno.ENOSPC, "No space left on device")
        return wave(a, b)

    study = quick()
    study.run(simulate, 2, progress=False)
    assert (statuses(study), study.runs.reason.tolist()) == (["done"] * 2, [""] * 2)
    faults[0] = 100
    with pytest.raises(sd.SondageError, match=r"(?s)lost to faults.*No space"):
        study.run(simulate, 4, progress=False)
    assert faults == [92]
    faults[0] = 0
    study.run(simulate, 4, progress=False)
    assert statuses(study) == ["done", "done", "lost", "lost", "done", "done"]
    assert not study.core.view().history.failed


def test_ctrl_c_leaves_a_study_that_resumes():
    def interrupted(a, b):
        raise KeyboardInterrupt

    study = quick()
    with pytest.raises(KeyboardInterrupt):
        study.run(interrupted, 3, progress=False)
    assert statuses(study) == ["pending"]
    study.run(wave, 3, progress=False)
    assert statuses(study) == ["done"] * 3


def test_ctrl_c_while_choosing_keeps_the_runs_that_have_just_ended():
    gate, threads = threading.Event(), ThreadPoolExecutor(2)
    calls = []

    def simulate(a, b):
        calls.append(a)
        return 1.0 if a == calls[0] or gate.wait(PATIENCE) else None

    def interrupting(a):
        if calls:
            gate.set()
            threads.shutdown()
            raise KeyboardInterrupt
        return True

    study = quick(rules=interrupting)
    with pytest.raises(KeyboardInterrupt):
        study.run(simulate, 3, executor=threads, progress=False)
    assert statuses(study) == ["done"] * 2


def test_once_leaves_runs_going_and_the_next_visit_collects_them(tmp_path):
    folder = with_solver(tmp_path)
    (folder / "hold").touch()
    for _ in range(2):
        sd.Study.open(folder).run(budget=3, workers=2, once=True, progress=False)
    solvers = starts(folder, 2)
    assert statuses(sd.Study.open(folder)) == ["pending"] * 2
    assert not any(map(is_gone, solvers))
    (folder / "hold").unlink()
    study = sd.Study.open(folder)
    until(lambda: study.run(budget=3, workers=2, once=True, progress=False) or statuses(study) == ["done"] * 3)
    assert len(starts(folder)) == 3
    assert study.runs.y.equals(study.runs.a + study.runs.b)


def test_others_may_tell_and_cancel_while_one_driver_runs(tmp_path):
    folder = with_solver(tmp_path)
    (folder / "hold").touch()
    other = sd.Study.open(folder)
    with ThreadPoolExecutor(1) as threads:
        driving = threads.submit(sd.Study.open(folder).run, budget=2, progress=False)
        try:
            [solver] = starts(folder, 1)
            with pytest.raises(sd.SondageError, match="Another driver"):
                other.run(budget=2)
            assert other.status().has_driver
            other.tell(other.ask()[0].id, 5.0)
            other.cancel(1)
            until(lambda: is_gone(solver))
        finally:
            (folder / "hold").unlink()
        driving.result(PATIENCE)
    assert statuses(other) == ["cancelled", "done", "done"]


def test_a_template_edited_under_a_driver_is_not_mixed_in(tmp_path):
    folder = with_solver(tmp_path)
    (folder / "hold").touch()
    study = sd.Study.open(folder)
    with ThreadPoolExecutor(1) as threads:
        driving = threads.submit(study.run, budget=3, progress=False)
        starts(folder, 1)
        edit(folder / "solver.py", "a + b", "a - b")
        (folder / "hold").unlink()
        with pytest.raises(sd.InputError, match=r"template solver\.py changed"):
            driving.result(PATIENCE)
    assert statuses(study) == ["done"]


def test_a_mended_pattern_is_read_from_the_logs_and_no_run_is_paid_twice(tmp_path):
    folder = with_solver(tmp_path, 'print("stress =", a + b, "strain =", a * b)')
    with pytest.raises(sd.SondageError, match="nothing in standard output matches"):
        sd.Study.open(folder).run(budget=3, workers=3, progress=False)
    edit(folder / "study.toml", "'y = ", "'strain = ")
    sd.Study.open(folder).run(budget=3, progress=False)
    sd.Study.open(folder).tell(3, 9.0, correct=True)
    edit(folder / "study.toml", "'strain = ", "'stress = ")
    study = sd.Study.open(folder)
    assert study.reread() == [1, 2]
    assert study.runs.y.tolist() == [*(study.runs.a + study.runs.b)[:2], 9.0]
    assert len(starts(folder)) == 3


def test_a_retry_makes_the_run_afresh(tmp_path):
    study, calls = quick(path=tmp_path), []
    study.run(lambda a, b: calls.append(a) or (None if len(calls) == 2 else 1.0), 2, progress=False)
    assert study.retry() == [2]
    study.run(lambda a, b: a, 2, progress=False)
    assert study.runs.y.tolist() == [1.0, calls[1]]


def test_progress_goes_to_standard_error_with_a_programs_words_as_plain_text(capsys):
    def simulate(a, b):
        if a > 1:
            raise ValueError("[bold]\x1b[2J")
        return a

    quick().run(simulate, 4)
    out, errors = capsys.readouterr()
    assert (out, errors.count("/4] Run")) == ("", 4)
    assert "[bold] [2J" in errors
