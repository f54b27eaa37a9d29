import errno
import faulthandler
import math
import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, suppress

import numpy as np
import psutil
import pytest

from sondage.errors import InputError
from sondage.simulators import executors
from sondage.simulators.function import FunctionSimulator
from sondage.simulators.runner import open_runner
from tests.simulators.helpers import PATIENCE, collect, driver, is_gone, run, simulator, starts, until

X = {"x": 1.5}


@pytest.mark.parametrize(
    ("returned", "needed", "outputs", "reason"),
    [
        (2, "y", {"y": 2}, ""),
        (np.array([2], dtype=np.float32), "y", {"y": 2}, ""),
        ({"y": 2, "mass": 3, "note": "fine"}, "y", {"y": 2, "mass": 3}, ""),
        ({"y": 2, "z": math.nan}, "yz", {"y": 2}, "z is nan."),
        (math.inf, "y", {}, "y is inf."),
        ("2", "y", {}, "returned '2', which is not a number"),
        (None, "y", {}, "returned None, which is not a number"),
        (np.ones(2), "y", {}, "which is not a number"),
        (2.0, "yz", {}, "Return a dict with the keys y, z."),
        ({"Y": 2}, "y", {}, "y: not among the keys that the function returned (Y)."),
    ],
)
def test_return_values(returned, needed, outputs, reason):
    outcome = run(FunctionSimulator(lambda x: returned, list(needed)))
    assert (outcome.status, outcome.outputs) == ("done" if outputs else "failed", outputs)
    assert reason in outcome.reason if reason else not outcome.reason


def raising(error):
    def simulate(x):
        raise error

    return simulate


@pytest.mark.parametrize(
    ("simulate", "status", "reason"),
    [
        (raising(ValueError("no mesh")), "failed", "ValueError: no mesh (test_function.py, line"),
        (lambda x: sys.exit(3), "failed", "SystemExit: 3"),
        (lambda width: 1, "failed", "unexpected keyword argument 'x'"),
        (raising(OSError(errno.ENOSPC, "full")), "fault", "full"),
    ],
)
def test_exceptions(simulate, status, reason):
    outcome = run(FunctionSimulator(simulate, ["y"]))
    assert outcome.status == status
    assert reason in outcome.reason


def test_one_worker_means_the_calling_thread_and_one_run_per_wait():
    threads = []
    runner = open_runner(FunctionSimulator(lambda x: threads.append(threading.get_ident()) or x, ["y"]))
    for run_id in (1, 2, 3):
        runner.start(run_id, {"x": run_id})
    runner.cancel(2)
    assert [[(i, o.outputs) for i, o in runner.wait()] for _ in range(3)] == [
        [(1, {"y": 1})],
        [(3, {"y": 3})],
        [],
    ]
    assert threads == [threading.get_ident()] * 2


def test_a_result_is_collected_from_the_folder_but_an_interrupted_run_is_not(tmp_path):
    run(FunctionSimulator(lambda x: 2 * x, ["y"], tmp_path), run_id=1)
    interrupted = FunctionSimulator(raising(KeyboardInterrupt()), ["y"], tmp_path)
    with pytest.raises(KeyboardInterrupt):
        run(interrupted, run_id=2)
    runner = open_runner(interrupted)
    assert not runner.adopt(2, X)
    assert runner.adopt(1, X)
    assert collect(runner)[1].outputs == {"y": 3}


def gated_function(folder):
    def simulate(x):
        if x < 0:
            faulthandler.disable()
            signal.raise_signal(-x)
        with open(folder / "starts", "a") as file:
            print(os.getpid(), file=file)
        while not (folder / "gate").exists():
            time.sleep(0.02)
        return 2 * x

    return FunctionSimulator(simulate, ["y"], folder)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_crashing_worker_harms_no_other_run_and_workers_are_used_again(tmp_path):
    with closing(open_runner(gated_function(tmp_path), workers=3)) as runner:
        for run_id, x in enumerate([1.5, -int(signal.SIGSEGV), -int(signal.SIGKILL)]):
            runner.start(run_id, {"x": x})
        crashed = collect(runner, 2)
        assert (crashed[1].status, crashed[2].status) == ("failed", "fault")
        assert "SIGSEGV" in crashed[1].reason
        (tmp_path / "gate").touch()
        assert collect(runner)[0].outputs == {"y": 3}
        runner.start(3, {"x": 4})
        assert collect(runner)[3].outputs == {"y": 8}
    [worker] = set(starts(tmp_path))
    until(lambda: is_gone(worker))


def test_a_worker_that_left_when_idle_is_replaced(monkeypatch):
    monkeypatch.setattr(executors, "IDLE_SECONDS", 0.5)
    with closing(open_runner(FunctionSimulator(lambda x: os.getpid(), ["y"]), workers=2)) as runner:
        runner.start(1, X)
        worker = int(collect(runner)[1].outputs["y"])
        until(lambda: is_gone(worker))
        runner.start(2, X)
        assert collect(runner)[2].outputs["y"] != worker


def test_close_ends_busy_workers(tmp_path):
    with closing(open_runner(gated_function(tmp_path), workers=2)) as runner:
        runner.start(7, X)
        [worker] = starts(tmp_path, 1)
    until(lambda: is_gone(worker))
    assert not open_runner(gated_function(tmp_path)).adopt(7, X)


def test_a_scripts_function_outlives_its_driver(tmp_path):
    source = f"""
        os.chdir({str(tmp_path)!r})
        def simulate(x):
            with open("starts", "a") as file:
                print(os.getpid(), file=file)
            while not os.path.exists("gate"):
                time.sleep(0.02)
            return 2 * x
        runner = open_runner(FunctionSimulator(simulate, ["y"], "."), workers=2)
        runner.start(7, {X})
        runner.wait({PATIENCE})
    """
    with driver(source) as first:
        [worker] = starts(tmp_path, 1)
        first.kill()
    try:
        runner = open_runner(gated_function(tmp_path))
        assert runner.adopt(7, X)
        assert runner.wait(0) == []
        (tmp_path / "gate").touch()
        assert collect(runner)[7].outputs == {"y": 3}
        assert starts(tmp_path) == [worker]
    finally:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(worker).kill()


@pytest.mark.parametrize(
    "make", [ThreadPoolExecutor, lambda n: ProcessPoolExecutor(n, multiprocessing.get_context("spawn"))]
)
def test_any_executor_takes_lambdas_and_programs_and_is_left_open(tmp_path, make):
    with make(1) as executor:
        for each in (FunctionSimulator(lambda x: 2 * x, ["y"]), simulator(tmp_path, "print('y = 3')")):
            with closing(open_runner(each, executor=executor)) as runner:
                runner.start(7, X)
                assert collect(runner)[7].outputs == {"y": 3}
    runner.start(8, X)
    assert collect(runner)[8].status == "fault"


def test_what_cannot_run_is_refused():
    lock = threading.Lock()
    locked = FunctionSimulator(lambda x: lock.locked(), ["y"])
    with pytest.raises(InputError, match="cannot be sent to another process"):
        open_runner(locked, workers=2)
    with pytest.raises(InputError, match="4 is no executor"):
        open_runner(locked, executor=4)
    with pytest.raises(InputError, match="must be a function"):
        FunctionSimulator("solver.exe", ["y"])
