"""Cheap stand-ins for the evaluator's, the server's and the study's tests."""

import asyncio
import os
import signal
import sys
import threading
import types
from contextlib import AsyncExitStack, contextmanager

import numpy as np

from affordwire.interface import Prediction
from affordwire.serving.server import listening
from affordwire.serving.settings import ServeSettings

FATAL = 13.0


class LineWorld:
    """A hand on a line, which succeeds once it is 3 from its start. A FATAL action kills it."""

    environment = None

    def __init__(self, task, rendering):
        self.rendering, self.size = rendering, rendering.size

    def start(self, episode):
        self.trial, self.place, self.fresh = episode.trial, 0.0, episode.fresh_scene
        self.instruction = episode.task.instruction

    def step(self, action):
        if action[0] == FATAL:
            os.kill(os.getpid(), signal.SIGKILL)
        self.place += action[0]
        return abs(self.place) > 3

    def images(self):
        return line_images(self.trial, self.size)

    def state(self):
        return np.array([self.place, self.trial, self.fresh, "torch" in sys.modules, 0, 0, 0, 0.0])

    def project(self, point):
        return np.full((2, 2), 0.25)

    def close(self):
        pass


class LineTrace:
    def __init__(self, environment):
        self.success = False

    def add(self, success):
        self.success = success

    def conclude(self, actions):
        return ((), 1.0, None) if self.success else ((), 0.0, "no-contact")


def line_images(trial, size):
    return np.random.default_rng(trial).integers(0, 256, (2, size, size, 3), np.uint8)


def line_simulator(renderer="line"):
    """The real worker, around a LineWorld. It starts in a tenth of the time."""
    sys.modules["affordwire.sim.world"] = types.SimpleNamespace(World=LineWorld)
    sys.modules["affordwire.sim.stock"] = types.SimpleNamespace(libero_envs=lambda: None)
    sys.modules["affordwire.sim.oracle"] = types.SimpleNamespace(
        oracle_for=lambda _: lambda _: None
    )
    sys.modules["affordwire.sim.cameras"] = types.SimpleNamespace(
        describe_renderer=lambda: renderer
    )
    sys.modules["affordwire.evaluation.trace"] = types.SimpleNamespace(Trace=LineTrace)
    from affordwire.evaluation.rollout import Simulator

    return Simulator()


class Wanderer:
    """Acts by its noise key alone. `meddle(observation, actions)` may change that, or raise."""

    fingerprint = "wanderer"

    def __init__(self, meddle=lambda observation, actions: None, **attributes):
        self.meddle, self.batches = meddle, []
        vars(self).update(attributes)

    def act_batch(self, observations, heatmaps=False):
        self.batches.append(observations)
        predictions = []
        for observation in observations:
            actions = np.random.default_rng(observation.noise_key or 0).uniform(-1, 1, (8, 7))
            self.meddle(observation, actions)
            predictions.append(
                Prediction(actions, np.eye(8)[None].repeat(2, 0) if heatmaps else None)
            )
        return predictions


class Counter:
    """A policy with memory: its k-th chunk in an episode moves the hand by k / 40 a step."""

    fingerprint, chunk, needs_state = "counter", 8, False

    def __init__(self):
        self.seen, self.started = {}, 0

    def start_episode(self, episode):
        assert episode not in self.seen
        self.seen[episode], self.started = 0, self.started + 1

    def end_episode(self, episode):
        del self.seen[episode]

    def act_batch(self, observations, heatmaps=False):
        for observation in observations:
            self.seen[observation.episode] += 1
        return [Prediction(np.full((8, 7), self.seen[one.episode] / 40)) for one in observations]


def untrained_checkpoint(folder, **changes):
    """A tiny policy whose actions depend on all its inputs."""
    import torch

    from affordwire.conventions import Rendering
    from affordwire.model.checkpoint import Provenance, write_checkpoint
    from affordwire.model.network import build
    from tests.toy import tiny_config

    network = build(tiny_config(**changes).model)
    random = torch.Generator().manual_seed(0)
    for parameter in network.parameters():
        parameter.data += 0.05 * torch.randn(parameter.shape, generator=random)
    provenance = Provenance(Rendering(32), {})
    write_checkpoint(folder / "model.safetensors", network, provenance, network.state_dict())
    return folder


@contextmanager
def served(policy, **settings):
    """Our server on a free loopback port, on a thread of this process. Yields its address."""
    loop, stack = asyncio.new_event_loop(), AsyncExitStack()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def run(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result(30)

    try:
        yield run(stack.enter_async_context(listening(policy, ServeSettings(port=0, **settings))))
    finally:
        run(stack.aclose())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
