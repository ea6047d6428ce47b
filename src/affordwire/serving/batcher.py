"""Gathering concurrent requests into batches for one policy."""

import asyncio
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace

import numpy as np

from affordwire.errors import AffordwireError
from affordwire.interface import Observation, Policy, Prediction


@dataclass(frozen=True)
class _Request:
    observation: Observation
    heatmaps: bool
    answer: Future[Prediction]


class Batcher:
    """Runs the policy on a thread of its own, so that the sockets stay served meanwhile.

    Nothing waits for company: a batch is whatever arrived while the last one was computed.
    """

    def __init__(self, policy: Policy, size: int) -> None:
        self._policy, self._size, self._in_use = policy, size, threading.Lock()
        self._waiting: queue.SimpleQueue[_Request | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="policy")
        self._thread.start()

    def submit(self, observation: Observation, heatmaps: bool) -> asyncio.Future[Prediction]:
        request = _Request(observation, heatmaps, Future())
        self._waiting.put(request)
        return asyncio.wrap_future(request.answer)

    async def between_batches(self, method: Callable[[str], None], episode: str) -> None:
        """Call the policy's `start_episode` or `end_episode` while it is not acting."""

        def call() -> None:
            with self._in_use:
                method(episode)

        await asyncio.to_thread(call)

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join()

    def _work(self) -> None:
        while True:
            taken = [self._waiting.get()]
            while len(taken) < self._size and not self._waiting.empty():
                taken.append(self._waiting.get())
            if batch := [one for one in taken if one and one.answer.set_running_or_notify_cancel()]:
                self._compute(batch)
            if not all(taken):
                return

    def _compute(self, batch: list[_Request]) -> None:
        observations = [request.observation for request in batch]
        try:
            with self._in_use:
                predictions = self._policy.act_batch(
                    observations, any(one.heatmaps for one in batch)
                )
            answers = [
                (
                    request,
                    replace(one, actions=np.asarray(one.actions)),
                    np.isfinite(np.asarray(one.actions)).all(),
                )
                for request, one in zip(batch, predictions, strict=True)
            ]
        except Exception as error:
            # One client's request must not fail another's. A policy with memory cannot try again.
            for request in batch:
                if len(batch) > 1 and self._policy.stateless:
                    self._compute([request])
                else:
                    request.answer.set_exception(error)
            return
        for request, prediction, finite in answers:
            if finite:
                request.answer.set_result(prediction)
            else:
                fault = "the policy's actions hold NaN or infinity for this input."
                request.answer.set_exception(AffordwireError(fault))
