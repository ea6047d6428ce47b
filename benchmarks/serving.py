"""The server's overhead and throughput, against a loop that serves as openpi's does.

That loop computes each request alone, on the event loop, and checks nothing. Both run in a process
of their own on loopback, and get the request of openpi's LIBERO client.
"""

import asyncio
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from websockets.asyncio.client import connect
from websockets.asyncio.server import ServerConnection, serve

import affordwire
from affordwire.conventions import Rendering
from affordwire.interface import Observation, Prediction
from affordwire.serving.server import listening
from affordwire.serving.settings import ServeSettings
from affordwire.serving.wire import OPENPI_IMAGES, OPENPI_STATE, pack, unpack
from affordwire.workers import Worker
from benchmarks.untrained import write_nano

VIEWS = np.random.default_rng(0).integers(0, 256, (2, 224, 224, 3), np.uint8)
REQUEST = dict(zip(OPENPI_IMAGES, VIEWS, strict=True)) | {
    OPENPI_STATE: np.zeros(8),
    "prompt": "put the bowl on the plate",
}
CLIENTS = 32
MAX_OVERHEAD_MS = 2
ROUNDS = 3


class Instant:
    """A policy that takes no time, so that all the time of a request is overhead."""

    fingerprint, chunk, rendering = "instant", 8, Rendering()
    needs_state, needs_oracle, has_head = True, False, False

    def act_batch(
        self, observations: list[Observation], heatmaps: bool = False
    ) -> list[Prediction]:
        return [Prediction(np.zeros((8, 7), np.float32)) for _ in observations]


@asynccontextmanager
async def plain(policy: Any, settings: ServeSettings) -> AsyncIterator[str]:
    async def converse(connection: ServerConnection) -> None:
        await connection.send(pack({}))
        async for frame in connection:
            request = unpack(frame)
            images = np.stack([request[key] for key in OPENPI_IMAGES])
            seen = Observation(images, request["prompt"], request[OPENPI_STATE])
            await connection.send(pack({"actions": policy.act_batch([seen])[0].actions}))

    async with serve(converse, settings.host, 0, compression=None, max_size=None) as server:
        yield f"ws://{settings.host}:{next(iter(server.sockets)).getsockname()[1]}"


@contextmanager
def running(server: Callable, load: Callable[[], Any]) -> Iterator[str]:
    """The address of a server in a worker process, which is asked for it and then to run."""

    def build() -> Callable[[str], Any]:
        runner, context = asyncio.Runner(), server(load(), ServeSettings(port=0))
        url = runner.run(context.__aenter__())
        return lambda ask: url if ask == "url" else (context, runner.run(asyncio.Event().wait()))

    with closing(Worker(build)) as worker:
        worker.send("url")
        worker.send("run")
        yield worker.receive()


async def milliseconds(url: str, requests: int) -> list[float]:
    """Each round trip of one client, from its arrays to the reply's."""
    times = []
    async with connect(url, compression=None, proxy=None) as connection:
        await connection.recv()
        for _ in range(requests):
            start = time.perf_counter()
            await connection.send(pack(REQUEST))
            assert unpack(await connection.recv())["actions"].shape == (8, 7)
            times.append(1000 * (time.perf_counter() - start))
    return times


async def throughput(url: str, requests: int) -> float:
    start = time.perf_counter()
    await asyncio.gather(*(milliseconds(url, requests) for _ in range(CLIENTS)))
    return CLIENTS * requests / (time.perf_counter() - start)


def compare(load: Callable[[], Any], measure: Callable[[str], float]) -> list[float]:
    """The plain loop's median figure and ours, measured in turns."""
    with running(plain, load) as theirs, running(listening, load) as ours:
        rounds = [[measure(url) for url in (theirs, ours)] for _ in range(ROUNDS)]
    return [statistics.median(figures) for figures in zip(*rounds, strict=True)]


def main() -> None:
    print("| Work | Plain loop | Ours | Ratio | Target |\n|---|---|---|---|---|")
    theirs, ours = compare(
        Instant, lambda url: statistics.median(asyncio.run(milliseconds(url, 500)))
    )
    print(
        f"| Round trip with a policy that takes no time | {theirs:.2f} ms | {ours:.2f} ms "
        f"| {theirs / ours:.2f}x | under {MAX_OVERHEAD_MS} ms |"
    )
    with tempfile.TemporaryDirectory() as folder:
        load = partial(affordwire.load, write_nano(Path(folder)), device="cpu")
        theirs, ours = compare(load, lambda url: asyncio.run(throughput(url, 12)))
    print(
        f"| Requests a second from {CLIENTS} clients, `nano` on one thread | {theirs:.0f} "
        f"| {ours:.0f} | {ours / theirs:.2f}x | 2x |"
    )


if __name__ == "__main__":
    main()
