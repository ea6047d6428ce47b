import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from affordwire.errors import AffordwireError
from affordwire.workers import WorkerDied, default_workers, shard, spread


def test_each_job_is_done_once_in_a_one_thread_process_without_the_parents_imports():
    def describe(job):
        return job, os.getpid(), os.environ["LP_NUM_THREADS"], "pytest" in sys.modules

    jobs, processes, threads, imported = zip(*spread(describe, iter(range(9)), 2), strict=True)
    assert sorted(jobs) == list(range(9))
    assert len(set(processes) - {os.getpid()}) == 2
    assert set(threads) == {"0"}
    assert not any(imported)


def test_one_worker_is_this_process():
    assert list(spread(lambda job: (job, os.getpid()), "ab", 1)) == [
        (job, os.getpid()) for job in "ab"
    ]
    assert list(spread(abs, [], 4)) == []


def test_errors_and_deaths_reach_the_caller():
    with pytest.raises(ValueError, match="invalid literal"):
        list(spread(int, ["1", "x", "3"], 2))
    with pytest.raises(WorkerDied, match="Killed"):
        list(spread(signal.raise_signal, [signal.SIGKILL] * 2, 2))
    with pytest.raises(AffordwireError, match="--workers is 0"):
        list(spread(abs, [1], 0))


def running(process):
    status = Path(f"/proc/{process}/stat")
    return status.exists() and " Z " not in status.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("send, number", [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)])
def test_workers_end_quietly_with_their_parent(send, number):
    script = """
import itertools, os, time
from affordwire.workers import spread
try:
    for process in spread(lambda _: time.sleep(0.05) or os.getpid(), itertools.count(), 2):
        print(process, flush=True)
except KeyboardInterrupt:
    pass
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], start_new_session=True, **pipes) as run:
        workers = set()
        while len(workers) < 2:
            workers.add(int(run.stdout.readline()))
        send(run.pid, number)
        assert run.communicate(timeout=20)[1] == b""
    time.sleep(0.2)
    assert not any(running(worker) for worker in workers)


@given(st.integers(0, 50), st.integers(1, 9))
def test_the_ranks_shares_are_even_and_make_up_the_whole(length, count):
    shares = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORLD_SIZE", str(count))
        for rank in range(count):
            patch.setenv("RANK", str(rank))
            shares.append(shard(list(range(length))))
    assert [item for share in shares for item in share] == list(range(length))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_local_ranks_divide_the_cores(monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(default_workers()))
    assert default_workers() == 1
