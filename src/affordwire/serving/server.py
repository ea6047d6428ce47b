"""A policy server that answers openpi's and StarVLA's clients on one port."""

import asyncio
import hmac
import ipaddress
import logging
import signal
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import asdict
from http import HTTPStatus
from pathlib import Path
from typing import Any

import websockets.asyncio.server
from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

import affordwire
from affordwire.errors import AffordwireError
from affordwire.interface import Actor, Policy
from affordwire.policies import as_policy, fingerprint_of
from affordwire.serving import wire
from affordwire.serving.batcher import Batcher
from affordwire.serving.dialects import Openpi, StarVla, dialect_of
from affordwire.serving.episodes import CurrentEpisode
from affordwire.serving.settings import ServeSettings
from affordwire.threads import fitting_threads

MAX_CLIENTS = 256

log = logging.getLogger(__name__)
# websockets would print a traceback for each port probe and each client that vanishes.
_transport_log = logging.getLogger(f"{__name__}.transport")
_transport_log.setLevel(logging.CRITICAL)


def serve(source: str | Path | Actor, settings: ServeSettings) -> None:
    """Answer clients until Ctrl-C or SIGTERM.

    Args:
        source: A checkpoint's folder, file or Hub id, or an object as `evaluate` takes it.
        settings: Where to listen, and how to compute.

    Raises:
        AffordwireError: If the address is not loopback and no key is set, or if the policy needs
            the oracle.
    """
    _api_key(settings.host)  # Refuse before the weights load.
    if isinstance(source, str | Path):
        name, policy = str(source), as_policy(affordwire.load(source, settings.device))
    else:
        name, policy = type(source).__name__, as_policy(source)

    async def run() -> None:
        stop = asyncio.Event()
        for number in signal.SIGINT, signal.SIGTERM:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with listening(policy, settings) as url:
            print(f"Serving {name} at {url}", flush=True)
            await stop.wait()

    asyncio.run(run())


@asynccontextmanager
async def listening(actor: Actor, settings: ServeSettings) -> AsyncIterator[str]:
    """Answer clients for the length of the block, which is given the server's address."""
    key, policy = _api_key(settings.host), as_policy(actor)
    if policy.needs_oracle:
        raise AffordwireError(
            "an oracle-input policy cannot be served: it needs the simulator's own state, which "
            "no client sends. Run it with `affordwire eval`."
        )
    with fitting_threads(policy), closing(Batcher(policy, settings.batch)) as batcher:
        policy.warm_up(settings.batch)
        handler = _Handler(policy, batcher, key)
        async with websockets.asyncio.server.serve(
            handler.converse,
            settings.host,
            settings.port,
            process_request=handler.admit,
            origins=[None],  # Only browsers send one, and no web page may reach the policy.
            compression=None,
            max_size=wire.MAX_MESSAGE_BYTES,
            max_queue=2,
            ping_timeout=None,  # A client may compute for long without answering a ping.
            logger=_transport_log,
        ) as server:
            host, port, *_ = next(iter(server.sockets)).getsockname()
            yield f"ws://[{host}]:{port}" if ":" in host else f"ws://{host}:{port}"


class _Handler:
    def __init__(self, policy: Policy, batcher: Batcher, key: str) -> None:
        self._policy, self._batcher, self._key = policy, batcher, key
        metadata = {
            "server": "affordwire",
            "fingerprint": fingerprint_of(policy),
            "action_chunk_size": policy.chunk,
            "image_size": policy.rendering.size,
            "needs_state": policy.needs_state,
            "heatmaps": policy.has_head,
            "action_steps": policy.action_steps,
            "episodes": not policy.stateless,
            "embodiment": asdict(policy.embodiment),
        }
        self._greeting = wire.pack(metadata)

    def admit(self, connection: ServerConnection, request: Request) -> Response | None:
        """Answer the health route, and turn away whoever may not connect."""
        if request.path == "/healthz":
            return connection.respond(HTTPStatus.OK, "OK\n")
        given = ",".join(request.headers.get_all("Authorization")).encode(errors="replace")
        if self._key and not hmac.compare_digest(given, wire.authorization(self._key).encode()):
            return connection.respond(HTTPStatus.UNAUTHORIZED, "Send Authorization: Api-Key KEY\n")
        if len(connection.server.connections) >= MAX_CLIENTS:
            full = f"This server takes {MAX_CLIENTS} clients at once\n"
            return connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, full)
        return None

    async def converse(self, connection: ServerConnection) -> None:
        episode = CurrentEpisode(self._policy, self._batcher)
        try:
            with suppress(ConnectionClosed):
                await connection.send(self._greeting)
                async for frame in connection:
                    await connection.send(await self._answer(frame, episode))
        finally:
            await episode.end()

    async def _answer(self, frame: bytes | str, episode: CurrentEpisode) -> bytes | str:
        dialect: Openpi | StarVla = Openpi({})  # Both clients raise on its kind of refusal.
        try:
            dialect = dialect_of(wire.unpack(frame), self._policy.embodiment)
            observations = dialect.observations(self._policy.needs_state)
            heatmaps = self._wants_heatmaps(dialect.payload.get("heatmaps", False))
            if not self._policy.stateless:
                observations = [await episode.adopt(seen) for seen in observations]
            start = time.perf_counter()
            answers = [self._batcher.submit(observation, heatmaps) for observation in observations]
            predictions = await asyncio.gather(*answers)
            return wire.pack(dialect.reply(predictions, 1000 * (time.perf_counter() - start)))
        except AffordwireError as error:
            cause = str(error)
        except Exception as error:
            log.exception("A request failed.")
            cause = f"{type(error).__name__}; see the server's log."
        refusal = dialect.refusal(f"affordwire serve: {cause}")
        return refusal if isinstance(refusal, str) else wire.pack(refusal)

    def _wants_heatmaps(self, asked: Any) -> bool:
        if not isinstance(asked, bool):
            raise AffordwireError("`heatmaps` must be true or false.")
        if asked and not self._policy.has_head:
            raise AffordwireError("this policy has no affordance head. Leave `heatmaps` out.")
        return asked


def _api_key(host: str) -> str:
    key = wire.api_key()
    try:
        loopback = ipaddress.ip_address(host).is_loopback
    except ValueError:
        loopback = host == "localhost"
    if not (key or loopback):
        raise AffordwireError(
            f"--host {host!r} would open the policy to other machines, which needs a key. Set "
            f"{wire.API_KEY_VARIABLE}, or keep the default host and use an SSH tunnel."
        )
    return key
