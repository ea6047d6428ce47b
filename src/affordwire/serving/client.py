"""A policy behind any server that speaks openpi's protocol."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np
from PIL import Image
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from affordwire.errors import AffordwireError
from affordwire.interface import Observation, Prediction
from affordwire.serving import wire

OPENPI_SIZE = 224
OPENPI_EXECUTE = 5
PATIENCE = 600
"""Seconds to wait for the server. Its first reply can include compiling the policy."""


class RemotePolicy:
    """One connection, which sends what openpi's LIBERO client sends.

    Frames are resized to `size` as that client resizes them; None sends them as they are.
    """

    def __init__(self, url: str, size: int | None = OPENPI_SIZE) -> None:
        self.url, self.size = url, size
        key = wire.api_key()
        self._stack = ExitStack()
        with self._explained():
            connection = connect(
                url,
                additional_headers={"Authorization": wire.authorization(key)} if key else None,
                compression=None,
                max_size=wire.MAX_MESSAGE_BYTES,
                proxy=None,
                open_timeout=PATIENCE,
                ping_interval=None,  # openpi's server answers no ping while it computes.
            )
            self._connection = self._stack.enter_context(connection)
            self.metadata = self._receive()

    def act_batch(
        self, observations: Sequence[Observation], heatmaps: bool = False
    ) -> list[Prediction]:
        with self._explained():
            return [self._act(observation, heatmaps) for observation in observations]

    def close(self) -> None:
        self._stack.close()

    def _act(self, observation: Observation, heatmaps: bool) -> Prediction:
        request: dict = dict(
            zip(wire.OPENPI_IMAGES, map(self._resize, observation.images), strict=True)
        )
        request |= {wire.OPENPI_STATE: observation.state, "prompt": observation.instruction}
        if heatmaps and self.metadata.get("heatmaps"):
            request["heatmaps"] = True
        self._connection.send(wire.pack(request))
        reply = self._receive()
        if "actions" not in reply:
            raise AffordwireError(f"its reply has no `actions`: {reply!r:.300}")
        maps = reply.get("heatmaps") if "heatmaps" in request else None
        return Prediction(np.asarray(reply["actions"], np.float64), maps)

    def _resize(self, image: np.ndarray) -> np.ndarray:
        if self.size is None:
            return image
        return np.asarray(
            Image.fromarray(image).resize((self.size,) * 2, Image.Resampling.BILINEAR)
        )

    def _receive(self) -> dict:
        frame = self._connection.recv(PATIENCE)
        if isinstance(frame, str):
            raise AffordwireError(f"it reported an error: {frame[-2000:].strip()}")
        return wire.unpack(frame)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (AffordwireError, WebSocketException, OSError, ValueError, TypeError) as error:
            self.close()
            raise AffordwireError(
                f"the policy server at {self.url} failed: {str(error).rstrip('.')}. Check that it "
                f"runs and speaks openpi's protocol; a key goes in {wire.API_KEY_VARIABLE}."
            ) from error
