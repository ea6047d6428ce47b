import json
import os
import socket
import subprocess
import sys
import time
from dataclasses import asdict

import pytest

from affordwire.model.checkpoint import WEIGHTS, read_tensors
from tests.processes import torchrun
from tests.toy import write_dataset


def slurm_tasks(count):
    """The variables that the Slurm script in docs/training.md gives each of its tasks."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    shared |= {"WORLD_SIZE": str(count), "LOCAL_WORLD_SIZE": str(count)}
    return [shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)} for rank in range(count)]


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("toy data é")).root


@pytest.fixture
def launch(data, tmp_path):
    """Start `affordwire train` as a user would, in one process or under torchrun."""
    started = []

    def start(config, out, processes=1, until=None, as_slurm=False):
        """With `until`, return the running process once that file exists. Else wait for it."""
        settings = tmp_path / f"settings-{len(started)}.json"
        settings.write_text(json.dumps(asdict(config)))
        launcher = torchrun(processes) if processes > 1 and not as_slurm else [sys.executable]
        options = ["--config", settings, "--data", data, "--out", out]
        command = [*launcher, "-m", "affordwire", "train", *options]
        variables = slurm_tasks(processes) if as_slurm else [{}]
        launched = [subprocess.Popen(command, env=os.environ | own) for own in variables]
        started.extend(launched)
        process = launched[0]
        if until is None:
            assert {one.wait(300) for one in launched} == {0}
        while until is not None and not until.exists():
            assert process.poll() is None
            time.sleep(0.002)
        return process

    yield start
    for process in started:
        process.terminate()
        process.wait()


@pytest.fixture
def weights():
    return lambda run: read_tensors(run / WEIGHTS)


@pytest.fixture
def metrics():
    return lambda run: list(map(json.loads, (run / "metrics.jsonl").read_text().splitlines()))
