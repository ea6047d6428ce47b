import subprocess

import pytest

from tests.processes import torchrun

# The first handler runs last. It fails if all of Gloo's workers are still there at that point.
SCRIPT = """
import atexit, os, pathlib, time

def workers():
    time.sleep(0.3)  # An ended thread stays listed for a moment.
    names = pathlib.Path("/proc/self/task").glob("*/comm")
    return sum("gloo_runloop" in name.read_text() for name in names)

atexit.register(lambda: os._exit(0 if workers() < at_work else 1))

import torch.distributed as dist
from affordwire.training.distributed import init_distributed

ranks = init_distributed("cpu")
held_as_fsdp_holds_it = dist.group.WORLD
assert ranks.all_reduce_max(ranks.rank) == 1
at_work = workers()
"""


@pytest.mark.slow
def test_the_threads_of_the_last_exchange_end_before_python_does(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    assert subprocess.call([*torchrun(2), script]) == 0
