"""Spreading work over one-thread processes and over torchrun's ranks."""

import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import cache
from itertools import islice
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, TypeVar

import cloudpickle
import loky

from affordwire.errors import AffordwireError
from affordwire.memory import free_memory

Job = TypeVar("Job")
Result = TypeVar("Result")

ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    "LP_NUM_THREADS": "0",  # Mesa's software renderer then draws on the calling thread.
}
WORKER_BYTES = 1600 << 20
"""The memory to allow for a worker, whose peak is about 1.3 GB while it builds a scene."""
GRACE_SECONDS = 3


class WorkerDied(AffordwireError):
    """A worker's process ended without an answer."""


class Worker:
    """A process that calls `build` once, then answers each message with the function it built.

    Unlike multiprocessing's, loky's processes do not import the parent's main script, so that
    script needs no guard and its imports (torch, say) cost the workers nothing.
    """

    def __init__(self, build: Callable[[], Callable[[Any], Any]]) -> None:
        self._connection, theirs = Pipe()
        lifeline, self._lifeline = Pipe(duplex=False)
        self._process = loky.backend.get_context("loky").Process(
            target=_answer,
            args=(cloudpickle.dumps(build), theirs, lifeline),
            env=ONE_THREAD,
            daemon=True,
        )
        with theirs, lifeline:
            self._process.start()

    def send(self, message: Any) -> None:
        with suppress(ConnectionError):  # `receive` reports the death.
            self._connection.send(message)

    def receive(self) -> Any:
        """The answer to the last message. What the function raised is raised here."""
        try:
            result, error = self._connection.recv()
        except (EOFError, OSError):
            self._process.join()
            code = self._process.exitcode
            cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            raise WorkerDied(
                f"a worker process died ({cause}). Finished work is kept, and the same command "
                "resumes it. If memory ran out, lower --workers."
            ) from None
        if error is not None:
            raise error
        return result

    def fileno(self) -> int:
        return self._connection.fileno()

    def stop(self) -> None:
        """Ask the process to end, without waiting for it."""
        self._lifeline.close()
        self._process.terminate()

    def close(self) -> None:
        self.stop()
        self._process.join(GRACE_SECONDS)
        if self._process.is_alive():
            os.kill(self._process.pid, signal.SIGKILL)
            self._process.join()
        self._connection.close()


def close_all(workers: Sequence[Worker]) -> None:
    for worker in workers:
        worker.stop()
    for worker in workers:
        worker.close()


def ready(workers: Iterable[Worker], timeout: float | None = None) -> list[Worker]:
    """Wait until some of the workers have an answer, or have died."""
    by_number = {worker.fileno(): worker for worker in workers}
    return [by_number[number] for number in wait(list(by_number), timeout)]  # type: ignore[index]


def spread(
    function: Callable[[Job], Result], jobs: Iterable[Job], workers: int | None = None
) -> Iterator[Result]:
    """Yield `function(job)` for each job, as they finish. One worker means this process.

    A callable object keeps its state from job to job within a worker.
    """
    jobs = iter(jobs)
    first = list(islice(jobs, count_workers(workers)))
    if len(first) <= 1:
        yield from map(function, first)
        yield from map(function, jobs)
        return
    with ExitStack() as stack:
        busy = [Worker(lambda: function) for _ in first]
        stack.callback(close_all, list(busy))
        for worker, job in zip(busy, first, strict=True):
            worker.send(job)
        while busy:
            for worker in ready(busy):
                result = worker.receive()
                if following := list(islice(jobs, 1)):
                    worker.send(*following)
                else:
                    busy.remove(worker)
                yield result


def count_workers(asked: int | None, per_core: float = 1) -> int:
    """The value of --workers, or the default."""
    if asked is not None and asked < 1:
        raise AffordwireError(f"--workers is {asked}. Give 1 or more.")
    return asked or default_workers(per_core)


def default_workers(per_core: float = 1) -> int:
    """As many as the cores and the free memory allow, shared among the machine's ranks."""
    most = min(int(per_core * loky.cpu_count()), free_memory() // WORKER_BYTES)
    return max(1, most // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def ranks() -> tuple[int, int]:
    """This process's rank under torchrun, and how many there are."""
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def shard(items: Sequence[Job]) -> Sequence[Job]:
    """This rank's share: a run of neighbours, which tend to use the same scene."""
    rank, count = ranks()
    return items[len(items) * rank // count : len(items) * (rank + 1) // count]


class _Terminated(BaseException):
    """Unwinds a worker, so that it closes its sockets and removes its scratch files."""


def _answer(pickled: bytes, connection: Connection, lifeline: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGTERM, _unwind)
    threading.Thread(target=_end_with_parent, args=[lifeline], daemon=True).start()
    function = cache(lambda: cloudpickle.loads(pickled)())
    with suppress(EOFError, ConnectionError, _Terminated):
        with suppress(Exception):  # Begin the imports now. If one fails, it fails again below.
            function()
        while True:
            message = connection.recv()
            try:
                answer: tuple[Any, Exception | None] = function()(message), None
            except Exception as error:
                error.add_note(f"In a worker process:\n{traceback.format_exc()}")
                answer = None, error
            connection.send(answer)
    os._exit(128 + signal.SIGTERM)  # Python's own shutdown would only cost time.


def _unwind(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise _Terminated


def _end_with_parent(lifeline: Connection) -> None:
    """Nothing is ever sent on `lifeline`. It closes when the parent ends, however that happens."""
    wait([lifeline])
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(128 + signal.SIGTERM)


def call_in_worker(function: Callable[[], Any]) -> Any:
    """The result of one call in a new process, which has imported and opened nothing yet."""
    with closing(Worker(lambda: lambda _: function())) as worker:
        worker.send(None)
        return worker.receive()
