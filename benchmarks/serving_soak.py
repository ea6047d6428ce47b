"""Many clients hold `affordwire serve` for minutes. No reply may be lost, and memory stays flat."""

import asyncio
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import tyro
from websockets.asyncio.client import connect

from affordwire.serving.wire import pack, unpack
from benchmarks.serving import REQUEST, VIEWS
from benchmarks.untrained import AFFORDWIRE, write_nano

MAX_GROWTH = 1.05


async def client(url: str, number: int, requests: int, pause: float) -> int:
    """Count the right replies. Odd clients speak StarVLA's dialect, whose replies carry an id."""
    right = 0
    example = {"image": list(VIEWS), "lang": REQUEST["prompt"]}
    async with connect(url, compression=None, proxy=None) as connection:
        await connection.recv()
        for turn in range(requests):
            await asyncio.sleep(pause - time.monotonic() % pause)  # All at once, to fill batches.
            name, heatmaps = f"{number}/{turn}", turn % 4 == 0
            request = {"examples": [example], "request_id": name} if number % 2 else REQUEST
            await connection.send(pack(request | {"heatmaps": heatmaps}))
            reply = unpack(await asyncio.wait_for(connection.recv(), 60))
            data = reply["data"] if number % 2 and reply["request_id"] == name else reply
            right += "actions" in data and ("heatmaps" in data) == heatmaps
    return right


def resident_mib(process: int) -> float:
    found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    assert found
    return int(found[1]) / 1024


async def soak(url: str, process: int, clients: int, requests: int, pause: float) -> None:
    start, memory = time.monotonic(), []
    everyone = asyncio.gather(*(client(url, number, requests, pause) for number in range(clients)))
    while not everyone.done():
        memory.append(resident_mib(process))
        await asyncio.sleep(1)
    minutes, fifth = (time.monotonic() - start) / 60, len(memory) // 5
    early, late = statistics.median(memory[fifth : 2 * fifth]), statistics.median(memory[-fifth:])
    lost = clients * requests - sum(await everyone)
    print("| Work | Lost replies | Memory, second fifth | Memory, last fifth | Ratio | Target |")
    print("|---|---|---|---|---|---|")
    print(
        f"| {clients} clients, {minutes:.1f} min, {clients * requests} requests | {lost} "
        f"| {early:.0f} MiB | {late:.0f} MiB | {late / early:.3f}x | 0 lost, under {MAX_GROWTH}x |"
    )


def main(clients: int = 32, minutes: float = 10, pause: float = 2) -> None:
    """Each client sends a request every `pause` seconds."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*AFFORDWIRE, "serve", write_nano(Path(folder)), "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                url = server.stdout.readline().split()[-1]
                asyncio.run(soak(url, server.pid, clients, round(60 * minutes / pause), pause))
            finally:
                server.terminate()


if __name__ == "__main__":
    tyro.cli(main)
