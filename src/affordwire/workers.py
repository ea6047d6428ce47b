"""Spreading work over one-thread processes and over torchrun's ranks."""

import os
import signal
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

Job = TypeVar("Job")
Result = TypeVar("Result")

ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    "LP_NUM_THREADS": "0",  # Mesa's software renderer then draws on the calling thread.
}


class WorkerDied(AffordwireError):
    """A worker's process ended without an answer."""


class Worker:
    """A process that calls `build` once, then answers each message with the function it built.

    Unlike multiprocessing's, loky's processes do not import the parent's main script, so that
    script needs no guard and its imports (torch, say) cost the workers nothing.
    """

    def __init__(self, build: Callable[[], Callable[[Any], Any]]) -> None:
        self._connection, theirs = Pipe()
        self._process = loky.backend.get_context("loky").Process(
            target=_answer, args=(cloudpickle.dumps(build), theirs), env=ONE_THREAD, daemon=True
        )
        with theirs:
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

    def close(self) -> None:
        self._process.terminate()
        self._process.join()
        self._connection.close()


def ready(workers: Iterable[Worker]) -> list[Worker]:
    """Wait until some of the workers have an answer, or have died."""
    by_number = {worker.fileno(): worker for worker in workers}
    return [by_number[number] for number in wait(list(by_number))]  # type: ignore[index]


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
        busy = [stack.enter_context(closing(Worker(lambda: function))) for _ in first]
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


def count_workers(asked: int | None) -> int:
    """The value of --workers, or the default."""
    if asked is not None and asked < 1:
        raise AffordwireError(f"--workers is {asked}. Give 1 or more.")
    return asked or default_workers()


def default_workers() -> int:
    """The cores that this process may use, divided among the machine's torchrun ranks."""
    return max(1, loky.cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def ranks() -> tuple[int, int]:
    """This process's rank under torchrun, and how many there are."""
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def shard(items: Sequence[Job]) -> Sequence[Job]:
    """This rank's share: a run of neighbours, which tend to use the same scene."""
    rank, count = ranks()
    return items[len(items) * rank // count : len(items) * (rank + 1) // count]


def _answer(pickled: bytes, connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    function = cache(lambda: cloudpickle.loads(pickled)())
    with suppress(Exception):  # Begin the imports now. If one fails, it fails again below.
        function()
    with suppress(EOFError, ConnectionError):  # The parent is gone.
        while True:
            message = connection.recv()
            try:
                answer: tuple[Any, Exception | None] = function()(message), None
            except Exception as error:
                error.add_note(f"In a worker process:\n{traceback.format_exc()}")
                answer = None, error
            connection.send(answer)
