import os
import time
from contextlib import closing

import psutil
import pytest

from sondage.simulators.function import FunctionSimulator
from sondage.simulators.runner import open_runner
from tests.simulators.helpers import GATED, collect, is_gone, simulator, starts, until

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    loopback = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **loopback) as cluster:
        yield cluster


def test_replicates_are_each_run_through_a_client_that_stays_open(cluster):
    with distributed.Client(cluster) as client:
        noisy = FunctionSimulator(lambda x: int.from_bytes(os.urandom(6)), ["y"])
        with closing(open_runner(noisy, executor=client)) as runner:
            for run_id in range(3):
                runner.start(run_id, {"x": 1})
            assert len({outcome.outputs["y"] for outcome in collect(runner, 3).values()}) == 3
        assert client.submit(abs, -1).result() == 1


def test_a_program_runs_on_a_worker_and_stops_on_close(cluster, tmp_path):
    with closing(open_runner(simulator(tmp_path, GATED), executor=cluster.scheduler_address)) as runner:
        (tmp_path / "gate").touch()
        runner.start(1, {"x": 1.5})
        assert collect(runner)[1].outputs == {"y": 3}
        (tmp_path / "gate").unlink()
        runner.start(2, {"x": 1.5})
        solver = starts(tmp_path, 2)[1]
    until(lambda: is_gone(solver))


def test_a_killed_worker_is_a_fault_and_the_retry_succeeds(cluster, tmp_path):
    def simulate(x):
        with open(tmp_path / "starts", "a") as file:
            print(os.getpid(), file=file)
        while not (tmp_path / "gate").exists():
            time.sleep(0.02)
        return 2 * x

    function = FunctionSimulator(simulate, ["y"], tmp_path)
    with closing(open_runner(function, executor=cluster.scheduler_address)) as runner:
        runner.start(7, {"x": 1.5})
        psutil.Process(starts(tmp_path, 1)[0]).kill()
        outcome = collect(runner)[7]
        assert (outcome.status, outcome.reason) == ("fault", "The worker was lost in mid-run.")
        (tmp_path / "gate").touch()
        runner.start(7, {"x": 1.5})
        assert collect(runner)[7].outputs == {"y": 3}
