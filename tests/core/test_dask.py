import os
import time
from pathlib import Path

import joblib
import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster

from bitsift import InputError, SequentialIB
from bitsift.resampling import parallel_map, spawn_seeds
from tests.core.interpreter import run_python
from tests.documents.corpora import make_tickets

pytestmark = [
    # Dask does not close the sockets of a failed worker before garbage collection.
    pytest.mark.filterwarnings(
        "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
    ),
]


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def get_task_count(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


@pytest.mark.parametrize(
    "command",
    [
        ["cluster", "tickets.csv"],
        ["topics", "tickets.csv", "--max-k", 4],
        ["choose-k", "--example"],
        ["drivers", "--example"],
        ["trees", "--example"],
    ],
    ids=lambda command: command[0],
)
def test_dask_result_equals_local_result(cli, client, command):
    pl.DataFrame({"text": make_tickets()[0]}).write_csv("tickets.csv")
    initial_task_count = get_task_count(client)
    distributed_result = cli(*command, "--json", "--scheduler", client.scheduler.address).json
    assert get_task_count(client) > initial_task_count
    assert distributed_result == cli(*command, "--json", "--jobs", 1).json


def test_input_error_on_worker_keeps_its_parameters(client):
    with joblib.parallel_config(backend="dask"), pytest.raises(InputError) as caught:
        parallel_map(spawn_seeds, [2], shared=(-1,))
    assert caught.value.parameters == ("random_state",)


def test_scheduler_without_dask_reports_install_command():
    code = """
import sys
sys.modules["distributed"] = None  # Makes the import fail.
from bitsift.cli.app import run_command_line
assert run_command_line(["inspect", "--example", "--json", "--scheduler", "unused"]) == 2
"""
    assert 'pip install ".[dask]"' in run_python(code).stderr


class TransferCounter:
    """Appends one character to a per-process file each time that it is unpickled."""

    def __init__(self, directory):
        self.directory = str(directory)

    def __setstate__(self, state):
        vars(self).update(state)
        with Path(self.directory, str(os.getpid())).open("a") as log_file:
            log_file.write("x")


def test_shared_data_is_transferred_once_per_worker(client, tmp_path):
    def get_process_id(data, task):
        time.sleep(0.05)
        return os.getpid()

    data = TransferCounter(tmp_path)
    client.amm.stop()  # The active memory manager drops idle replicas every two seconds.
    with joblib.parallel_config(backend="dask"):
        runs = [parallel_map(get_process_id, range(8), shared=(data,)) for _ in range(3)]
    client.amm.start()
    assert [(tmp_path / str(worker)).read_text() for worker in set(np.ravel(runs))] == ["x", "x"]


def test_result_is_unchanged_by_worker_failure(client, tmp_path):
    def inject_failure(marker_path):
        from bitsift.documents.bottleneck import sequential

        cross = sequential.cross_partitions

        def exit_on_first_call(*arguments):
            try:
                Path(marker_path).touch(exist_ok=False)
            except FileExistsError:
                return cross(*arguments)
            os._exit(1)

        sequential.cross_partitions = exit_on_first_call

    counts = np.random.default_rng(0).poisson(0.3, (300, 40))
    client.run(inject_failure, str(tmp_path / "failed"))
    with joblib.parallel_config(backend="dask"):
        distributed_result = SequentialIB(5, random_state=0).fit(counts)
    assert (tmp_path / "failed").exists()
    assert (
        distributed_result.labels_.tolist()
        == SequentialIB(5, random_state=0).fit(counts).labels_.tolist()
    )
