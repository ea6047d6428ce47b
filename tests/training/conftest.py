import json
import subprocess
import sys
import time
from dataclasses import asdict

import pytest

from affordwire.model.checkpoint import WEIGHTS, read_tensors
from tests.processes import torchrun
from tests.toy import write_dataset


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("toy data é")).root


@pytest.fixture
def launch(data, tmp_path):
    """Start `affordwire train` as a user would, in one process or under torchrun."""
    started = []

    def start(config, out, processes=1, until=None, dataset=data):
        """With `until`, return the running process once that file exists. Else wait for it."""
        settings = tmp_path / f"settings-{len(started)}.json"
        settings.write_text(json.dumps(asdict(config)))
        launcher = torchrun(processes) if processes > 1 else [sys.executable]
        options = ["--config", settings, "--data", dataset, "--out", out]
        process = subprocess.Popen([*launcher, "-m", "affordwire", "train", *options])
        started.append(process)
        if until is None:
            assert process.wait(300) == 0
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
