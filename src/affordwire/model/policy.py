"""A trained network behind NumPy arrays: observations in, actions and heatmaps out."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float, UInt8
from numpy.typing import ArrayLike
from torch import Tensor, nn

from affordwire.errors import AffordwireError
from affordwire.interface import Observation, Policy, Prediction
from affordwire.model.checkpoint import Provenance
from affordwire.model.config import Precision
from affordwire.model.graphs import Graphs, Outputs
from affordwire.model.hardware import choose_device, uses_bf16
from affordwire.model.network import Inputs, Network
from affordwire.model.packing import pack_linears

MAX_SIDE = 2048
PROMPT_BUCKET = 32  # Holds every LIBERO instruction, so a batch's shape is not its members' doing.


class TrainedPolicy(Policy):
    """What `affordwire.load` returns. It takes the network over, and may round its weights."""

    bf16: bool
    parameter_count: int

    def __init__(
        self,
        network: Network,
        provenance: Provenance,
        device: str = "auto",
        precision: Precision = "auto",
        compile: bool = False,
    ) -> None:
        config = network.config
        self.embodiment, self.stateless = network.embodiment, True
        self.rendering, self.simulator = provenance.rendering, provenance.simulator
        self.fingerprint = provenance.fingerprint
        self.chunk = config.chunk
        self.needs_state = config.state != "none"
        self.needs_oracle = config.wiring_config.oracle_view
        self.has_head = network.wiring is not None
        self.parameter_count = sum(parameter.numel() for parameter in network.parameters())
        self._device = choose_device(device)
        self.device = str(self._device)
        self.bf16 = uses_bf16(precision, self._device)
        if self.bf16:  # Round once the weights that autocast would round at every call.
            for module in network.modules():
                if isinstance(module, nn.Linear | nn.Conv2d):
                    module.bfloat16()
        self.network = network.to(self._device).eval().requires_grad_(False)
        self._graphs = Graphs(self._device) if self._device.type == "cuda" else None
        if compile:
            network.compile_blocks()
        elif self.bf16 and self._device.type == "cpu" and uses_bf16("auto", self._device):
            pack_linears(network)

    def act(
        self,
        images: ArrayLike,
        instruction: str,
        state: ArrayLike | None = None,
        *,
        heatmaps: bool = True,
    ) -> Prediction:
        """Predict from the third-person and the wrist view: uint8 RGB squares of any one size."""
        state = None if state is None else np.asarray(state)
        return self.act_batch([Observation(np.asarray(images), instruction, state)], heatmaps)[0]

    @torch.no_grad()
    def act_batch(
        self, observations: Sequence[Observation], heatmaps: bool = False
    ) -> list[Prediction]:
        if not observations:
            return []
        tensors = self._collate(observations)
        predict = partial(self._predict, heatmaps=heatmaps)
        if self._graphs is None:
            actions, maps = predict(*(tensor.to(self._device) for tensor in tensors))
        else:
            silenced = self.network.wiring is not None and self.network.wiring.silenced
            actions, maps = self._graphs.run(predict, tensors, variant=(heatmaps, silenced))
        chunks = actions.cpu().numpy()
        if maps is None:
            return [Prediction(chunk) for chunk in chunks]
        return list(map(Prediction, chunks, maps.cpu().numpy()))

    def zero_bridge(self) -> AbstractContextManager[None]:
        """Within this context the head still runs, but the bridge carries zeros."""
        if self.network.wiring is None:
            raise AffordwireError(
                f"A {self.network.config.wiring} policy has no bridge. Leave out --zero-bridge."
            )
        return self.network.wiring.zero_bridge()

    def _predict(self, *tensors: Tensor, heatmaps: bool) -> Outputs:
        with torch.autocast(self._device.type, torch.bfloat16, self.bf16, cache_enabled=False):
            return self.network.predict(Inputs(*tensors[:-1]), tensors[-1], heatmaps)

    def _collate(self, observations: Sequence[Observation]) -> list[Tensor]:
        """The fields of `Inputs`, then the noise."""
        alone = len(observations) == 1 and self._graphs is None
        prompts = self.network.backbone.prompts(
            [seen.instruction for seen in observations], 1 if alone else PROMPT_BUCKET
        )
        rows = [
            (self._frames(seen), self._state(seen), self._oracle(seen), self._noise(seen))
            for seen in observations
        ]
        images, *rest = (torch.from_numpy(np.stack(column)) for column in zip(*rows, strict=True))
        return [images, prompts, *rest]

    def _frames(self, seen: Observation) -> UInt8[np.ndarray, "view side side 3"]:
        """The views at the size of the training frames."""
        images, size = seen.images, self.rendering.size
        side = images.shape[1] if images.ndim == 4 else 0
        shaped = (
            images.shape == (len(self.embodiment.cameras), side, side, 3) and 0 < side <= MAX_SIDE
        )
        if images.dtype != np.uint8 or not shaped:
            raise AffordwireError(
                f"The images are {images.dtype} of shape {images.shape}. Give uint8 of shape "
                f"(2, side, side, 3), the third-person view first, at most {MAX_SIDE} px a side."
            )
        if side == size:
            return images
        planes = torch.from_numpy(images.copy()).permute(0, 3, 1, 2)
        planes = F.interpolate(planes, (size, size), mode="bicubic", antialias=True)
        return planes.permute(0, 2, 3, 1).numpy()

    def _state(self, seen: Observation) -> Float[np.ndarray, " state"]:
        size = len(self.embodiment.state)
        state = np.asarray(seen.state if self.needs_state else np.zeros(size), np.float32)
        if state.shape != (size,) or not np.isfinite(state).all():
            raise AffordwireError(
                f"This policy needs the robot's state as {size} finite numbers: the hand's "
                f"position, its axis-angle rotation and the two fingers. It got {seen.state!r:.80}."
            )
        return state

    def _oracle(self, seen: Observation) -> Float[np.ndarray, "2"]:
        oracle = np.asarray(seen.oracle if self.needs_oracle else np.zeros(2), np.float32)
        if oracle.shape != (2,):
            raise AffordwireError(
                "An oracle-input policy needs the oracle's point, which only the simulator "
                "knows. Run it with `affordwire eval`."
            )
        return oracle

    def _noise(self, seen: Observation) -> Float[np.ndarray, "chunk action"]:
        random = np.random.default_rng(seen.noise_key)
        return random.standard_normal(
            (self.network.config.chunk, len(self.embodiment.actions)), np.float32
        )
