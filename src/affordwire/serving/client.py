"""A policy behind any server that speaks openpi's or StarVLA's protocol."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Literal

import numpy as np
from PIL import Image
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from affordwire.conventions import GRIPPER_CLOSED, GRIPPER_OPEN, Rendering
from affordwire.embodiment import Embodiment
from affordwire.errors import AffordwireError
from affordwire.files import validate
from affordwire.interface import Observation, Policy, Prediction
from affordwire.serving import wire

SENT_SIZE = 224
"""Both peers' LIBERO clients render at 256 px, and resize to this."""
OPENPI_ACTION_STEPS = 5
STARVLA_OPTIONS = {"do_sample": False, "use_ddim": True, "num_ddim_steps": 10}
TIMEOUT = 600
"""Seconds to wait for the server. Its first reply can include compiling the policy."""
CLOSE_TIMEOUT = 2


class RemotePolicy(Policy):
    """Sends what the server's own LIBERO client sends, on a new connection for each episode.

    So a server that keeps its memory by connection never mixes two episodes.
    """

    def __init__(
        self,
        url: str,
        key: str | None = None,
        dialect: Literal["auto", "openpi", "starvla"] = "auto",
        unnorm_key: str | None = None,
    ) -> None:
        self.url, self._key, self._unnorm_key = url, key, unnorm_key
        self._connections: dict[str | None, _Connection] = {}
        with self._explained(), closing(_Connection(url, key)) as first:
            self.metadata = metadata = first.metadata
            self._starvla = dialect == "starvla" or (dialect == "auto" and _is_starvla(metadata))
            self._describe(metadata)
        self._check_unnorm_key()

    def _describe(self, metadata: dict[Any, Any]) -> None:
        """Set the members of `Policy` from the server's first message."""
        self.fingerprint = _fingerprint(metadata)
        self.has_head = metadata.get("heatmaps") is True
        self._ours = metadata.get("server") == "affordwire"
        self.sent_size: int | None = SENT_SIZE
        if self._ours:
            self.rendering, self.sent_size = Rendering(_count(metadata, "image_size")), None
            if "embodiment" in metadata:
                self.embodiment = validate(Embodiment, metadata["embodiment"], self.url, "")
        if self._ours or self._starvla:
            self.chunk = _count(metadata, "action_chunk_size", optional=True)
            self.action_steps = _count(metadata, "action_steps", optional=True)
        else:
            self.action_steps = OPENPI_ACTION_STEPS

    def _check_unnorm_key(self) -> None:
        """StarVLA's server has no default for a checkpoint that was trained on several datasets."""
        if self._unnorm_key and not self._starvla:
            raise AffordwireError(f"--unnorm-key is for StarVLA, and {self.url} is not. Drop it.")
        keys = self.metadata.get("available_unnorm_keys")
        chosen = self._unnorm_key or self.metadata.get("default_unnorm_key")
        if isinstance(keys, list) and (chosen or len(keys) > 1) and chosen not in keys:
            raise AffordwireError(
                f"the server at {self.url} has action statistics for {keys!r:.300}. Choose one "
                "of these with --unnorm-key."
            )

    def start_episode(self, episode: str) -> None:
        with self._explained():
            self._connections[episode] = connection = _Connection(self.url, self._key)
        if (now := _fingerprint(connection.metadata)) != self.fingerprint:
            self.end_episode(episode)
            raise AffordwireError(
                f"the server at {self.url} changed its weights during the evaluation: its "
                f"fingerprint was {self.fingerprint}, and is now {now}."
            )

    def end_episode(self, episode: str) -> None:
        if connection := self._connections.pop(episode, None):
            connection.close()

    def act_batch(
        self, observations: Sequence[Observation], heatmaps: bool = False
    ) -> list[Prediction]:
        if any(seen.episode not in self._connections for seen in observations):
            raise AffordwireError("call start_episode before sending that episode's observations.")
        ask = self._ask_starvla if self._starvla else self._ask_openpi
        with self._explained():
            return [ask(seen, heatmaps and self.has_head) for seen in observations]

    def _ask_openpi(self, seen: Observation, heatmaps: bool) -> Prediction:
        request: dict[str, Any] = dict(zip(wire.OPENPI_IMAGES, self._views(seen), strict=True))
        request |= {wire.OPENPI_STATE: seen.state, "prompt": seen.instruction}
        if heatmaps:
            request["heatmaps"] = True
        if self.metadata.get("episodes") is True:
            request |= {"episode": seen.episode, "step": seen.step}
        if self._ours and seen.noise_key:
            request["noise_key"] = seen.noise_key
        reply = self._connections[seen.episode].ask(request)
        return Prediction(_actions(reply), reply.get("heatmaps") if heatmaps else None)

    def _ask_starvla(self, seen: Observation, heatmaps: bool) -> Prediction:
        example = {"image": self._views(seen), "lang": seen.instruction}
        request = {"examples": [example], "unnorm_key": self._unnorm_key, **STARVLA_OPTIONS}
        batch = _actions(self._connections[seen.episode].ask(request))
        if batch.ndim != 3 or len(batch) != 1:
            raise AffordwireError(f"its actions have shape {batch.shape}, not (1, chunk, 7)")
        actions, opening = batch[0], batch[0, :, -1]
        command = np.where(opening > 0.5, GRIPPER_OPEN, GRIPPER_CLOSED)
        actions[:, -1] = np.where(np.isfinite(opening), command, opening)
        return Prediction(actions)

    def _views(self, seen: Observation) -> list[np.ndarray]:
        if self.sent_size is None:
            return list(seen.images)
        size, bilinear = (self.sent_size, self.sent_size), Image.Resampling.BILINEAR
        return [np.asarray(Image.fromarray(view).resize(size, bilinear)) for view in seen.images]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (AffordwireError, WebSocketException, OSError, ValueError, TypeError) as error:
            raise AffordwireError(
                f"the policy server at {self.url} failed: {str(error).rstrip('.')}. Check that it "
                "runs and speaks openpi's or StarVLA's protocol. If it needs a key, name the "
                "variable that holds it with --api-key-env."
            ) from error


class _Connection:
    def __init__(self, url: str, key: str | None) -> None:
        with ExitStack() as stack:
            self._socket = stack.enter_context(
                connect(
                    url,
                    additional_headers={"Authorization": wire.authorization(key)} if key else None,
                    compression=None,
                    max_size=wire.MAX_MESSAGE_BYTES,
                    proxy=None,
                    open_timeout=TIMEOUT,
                    close_timeout=CLOSE_TIMEOUT,
                    ping_interval=None,  # openpi's server answers no ping while it computes.
                )
            )
            self.metadata = self._receive()
            self.close = stack.pop_all().close

    def ask(self, request: dict[str, Any]) -> dict[Any, Any]:
        self._socket.send(wire.pack(request))
        return self._receive()

    def _receive(self) -> dict[Any, Any]:
        frame = self._socket.recv(TIMEOUT)
        if isinstance(frame, str):
            raise AffordwireError(f"it reported an error: {frame[-2000:].strip()}")
        return wire.unpack(frame)


def _actions(reply: dict[Any, Any]) -> np.ndarray:
    """StarVLA's server puts them under `data`, also when it answers openpi's requests."""
    if reply.get("ok") is False and "error" in reply:
        raise AffordwireError(f"it reported an error: {reply['error']!r:.2000}")
    if "actions" not in reply and isinstance(reply.get("data"), dict):
        reply = reply["data"]
    if "actions" not in reply:
        raise AffordwireError(f"its reply has no `actions`: {reply!r:.300}")
    return np.array(reply["actions"], np.float64)


def _is_starvla(metadata: dict[Any, Any]) -> bool:
    return metadata.get("env") == "starvla_policy_server" or "available_unnorm_keys" in metadata


def _fingerprint(metadata: dict[Any, Any]) -> str | None:
    return None if metadata.get("fingerprint") in (None, "") else str(metadata["fingerprint"])


def _count(metadata: dict[Any, Any], key: str, optional: bool = False) -> Any:
    value = metadata.get(key)
    if not (isinstance(value, int) and 0 < value <= 2048) and not (optional and value is None):
        raise AffordwireError(f"its `{key}` is {value!r:.40}, not a number from 1 to 2048")
    return value
