"""Gathering concurrent requests into batches for one policy."""

import asyncio
import queue
import threading
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from affordwire.errors import AffordwireError
from affordwire.interface import Actor, Observation, Prediction


@dataclass(frozen=True)
class _Request:
    observation: Observation
    heatmaps: bool
    answer: Future[Prediction]


class Batcher:
    """Runs the policy on a thread of its own, so that the sockets stay served meanwhile.

    Nothing waits for company: a batch is whatever arrived while the last one was computed.
    """

    def __init__(self, actor: Actor, size: int) -> None:
        self._actor, self._size = actor, size
        self._waiting: queue.SimpleQueue[_Request | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="policy")
        self._thread.start()

    def submit(self, observation: Observation, heatmaps: bool) -> asyncio.Future[Prediction]:
        request = _Request(observation, heatmaps, Future())
        self._waiting.put(request)
        return asyncio.wrap_future(request.answer)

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
        try:
            predictions = self._actor.act_batch(
                [request.observation for request in batch],
                any(request.heatmaps for request in batch),
            )
            if not all(np.isfinite(prediction.actions).all() for prediction in predictions):
                raise AffordwireError("the policy's actions hold NaN or infinity for this input.")
        except Exception as error:
            if len(batch) == 1:
                batch[0].answer.set_exception(error)
                return
            for request in batch:  # One client's request must not fail another's.
                self._compute([request])
        else:
            for request, prediction in zip(batch, predictions, strict=True):
                request.answer.set_result(prediction)
