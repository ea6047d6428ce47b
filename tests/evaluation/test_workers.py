import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from affordwire import memory
from affordwire.errors import AffordwireError
from affordwire.workers import WORKER_BYTES, WorkerDied, default_workers, shard, spread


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
import itertools, os, signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it ignored.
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


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_busy_workers_clean_up_and_end_at_once_with_their_parent(tmp_path, number):
    script = f"""
import os, pathlib, time
from affordwire.files import atomic
from affordwire.workers import spread
def work(name):
    with atomic(pathlib.Path({str(tmp_path)!r}, name)):
        os.write(1, b"begun\\n")
        time.sleep(100)
list(spread(work, "ab", 2))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as run:
        assert [run.stdout.readline() for _ in "ab"] == [b"begun\n"] * 2
        run.send_signal(number)
        run.communicate(timeout=20)  # The pipe closes when the last worker has ended.
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "membership, folder, limit, stat",
    [
        ("0::/job/step", "job", "memory.max", "anon"),
        ("4:cpu:/\n3:memory:/job/step", "memory/job", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_the_default_workers_fit_a_containers_limit(
    tmp_path, monkeypatch, membership, folder, limit, stat
):
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    monkeypatch.setattr(
        "psutil.virtual_memory", lambda: SimpleNamespace(available=20 * WORKER_BYTES)
    )
    assert default_workers() == 20
    memory.MEMBERSHIP.write_text(membership)
    for name, value in (folder, 6 * WORKER_BYTES), (f"{folder}/step", "max"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / limit).write_text(f"{value}\n")
        (tmp_path / name / "memory.stat").write_text(
            f"file {WORKER_BYTES}\n{stat} {WORKER_BYTES}\n"
        )
    assert default_workers() == 5
