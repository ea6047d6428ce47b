"""A trained network behind NumPy arrays: observations in, actions and heatmaps out."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from affordwire.errors import AffordwireError
from affordwire.interface import Observation, Policy, Prediction
from affordwire.model.checkpoint import Provenance
from affordwire.model.collate import as_array, collate
from affordwire.model.config import Precision
from affordwire.model.fingerprint import hash_weights
from affordwire.model.graphs import Graphs, Outputs, batch_bucket
from affordwire.model.hardware import choose_device, uses_bf16, worth_compiling
from affordwire.model.layers import merge_joint_linears, round_weights
from affordwire.model.network import Inputs, Network
from affordwire.model.packing import pack_linears

PROMPT_BUCKET = 32  # Holds every LIBERO instruction, so a batch's shape is not its members' doing.


class TrainedPolicy(Policy):
    """What `affordwire.load` returns. It takes the network over, and may round its weights.

    On a GPU it replays CUDA graphs, one for each of a few batch sizes. The first call at a size
    captures its graph, unless `warm_up` has. Call it from one thread at a time.
    """

    bf16: bool
    parameter_count: int
    card: str | None
    """The model card as Markdown, if the checkpoint has one."""

    def __init__(
        self,
        network: Network,
        provenance: Provenance,
        device: str = "auto",
        precision: Precision = "auto",
        compile: bool | None = None,
    ) -> None:
        config = network.config
        self.embodiment, self.stateless = network.embodiment, True
        self.rendering, self.simulator = provenance.rendering, provenance.simulator
        self.chunk, self.action_steps = config.chunk, config.action_steps
        self.card, self.label_version = provenance.card, provenance.label_version
        self.needs_state = config.state != "none"
        self.needs_oracle = config.wiring_config.oracle_view
        self.has_head = network.wiring is not None
        self.parameter_count = sum(parameter.numel() for parameter in network.parameters())
        self._device = choose_device(device)
        self.device = str(self._device)
        self.bf16 = uses_bf16(precision, self._device)
        self.graphs = Graphs(self._device) if self._device.type == "cuda" else None
        self.compiled = worth_compiling(network, self._device) if compile is None else compile
        self.network = self._prepare(network)
        self._loaded_as, self._loaded_weights = provenance.fingerprint, hash_weights(self.network)

    @property
    def fingerprint(self) -> str | None:  # type: ignore[override]
        """The checkpoint's, with a suffix if the weights were edited or the bridge is zeroed."""
        weights, wiring = hash_weights(self.network), self.network.wiring
        edit = f"+{weights}" * (weights != self._loaded_weights)
        probe = "+zero-bridge" * (wiring is not None and wiring.silenced)
        return self._loaded_as and self._loaded_as + edit + probe

    def act(
        self,
        images: ArrayLike,
        instruction: str,
        state: ArrayLike | None = None,
        *,
        heatmaps: bool = True,
    ) -> Prediction:
        """Predict one chunk of actions.

        Args:
            images: The third-person and the wrist view, as uint8 RGB squares of any one size.
                For another robot, a list of its cameras' views, each of any size.
            instruction: The task, in at most 128 tokens.
            state: The robot's state, if the policy `needs_state`.
            heatmaps: Also return the head's heatmaps, if there is a head.

        Raises:
            AffordwireError: If an argument has another form.
        """
        state = None if state is None else as_array(state, "state")
        seen = Observation(images, instruction, state)  # type: ignore[arg-type]
        return self.act_batch([seen], heatmaps)[0]

    def act_batch(
        self, observations: Sequence[Observation], heatmaps: bool = False
    ) -> list[Prediction]:
        count = len(observations)
        if not count:
            return []
        # A graph captured in a caller's inference mode could not be replayed outside it.
        with torch.inference_mode(False), torch.no_grad():
            if self.graphs is None:
                actions, maps = self._compute(observations, heatmaps)
            else:
                actions, maps = self._replay(self.graphs, observations)
        chunks = actions[:count].cpu().numpy()
        if maps is None or not heatmaps:
            return [Prediction(chunk) for chunk in chunks]
        return list(map(Prediction, chunks, maps[:count].cpu().numpy()))

    def warm_up(self, batch: int) -> None:
        """On a GPU, compile and capture all that batches of up to `batch` observations need."""
        if self.graphs is None:
            return
        side, views = self.rendering.size, len(self.embodiment.cameras)
        images = np.zeros((views, side, side, 3), np.uint8)
        blank = Observation(images, "wait", np.zeros(len(self.embodiment.state)), np.zeros(2))
        # From the largest down, so that the later graphs fit in the memory of the first.
        sizes = sorted({batch_bucket(size) for size in range(2, batch + 1)}, reverse=True)
        for size in [1, *sizes]:
            self.act_batch([blank] * size)

    def zero_bridge(self) -> AbstractContextManager[None]:
        """Within this context the head still runs, but the bridge carries zeros.

        The policy then has another fingerprint, so its results do not mix with the intact one's.
        """
        if self.network.wiring is None:
            raise AffordwireError(
                f"A {self.network.config.wiring} policy has no bridge. Leave out --zero-bridge."
            )
        return self.network.wiring.zero_bridge()

    def _prepare(self, network: Network) -> Network:
        if self.bf16:
            round_weights(network)
        network.to(self._device).eval().requires_grad_(False)
        merge_joint_linears(network)
        if self.compiled:
            network.compile_blocks()
        elif self.bf16 and self._device.type == "cpu" and uses_bf16("auto", self._device):
            pack_linears(network)
        return network

    def _compute(self, observations: Sequence[Observation], heatmaps: bool) -> Outputs:
        multiple = 1 if len(observations) == 1 and not self.compiled else PROMPT_BUCKET
        inputs, noise = collate(observations, self.network, self.rendering.size, multiple)
        tensors = [tensor.to(self._device) for tensor in (*inputs, noise)]
        return self._predict(*tensors, heatmaps=heatmaps)

    def _replay(self, graphs: Graphs, observations: Sequence[Observation]) -> Outputs:
        """Every graph makes heatmaps: that costs little, and halves the number of graphs."""
        padding = [observations[0]] * (batch_bucket(len(observations)) - len(observations))
        inputs, noise = collate(
            [*observations, *padding], self.network, self.rendering.size, PROMPT_BUCKET
        )
        silenced = self.network.wiring is not None and self.network.wiring.silenced
        return graphs.run(partial(self._predict, heatmaps=True), [*inputs, noise], silenced)

    def _predict(self, *tensors: Tensor, heatmaps: bool) -> Outputs:
        inputs, noise = Inputs(*tensors[:-1]), tensors[-1]
        # Compiling again for a rare long instruction would stall a server for many seconds.
        unfused = self.compiled and inputs.prompts.shape[1] > PROMPT_BUCKET
        with (
            torch.compiler.set_stance("force_eager") if unfused else nullcontext(),
            torch.autocast(self._device.type, torch.bfloat16, self.bf16, cache_enabled=False),
        ):
            return self.network.predict(inputs, noise, heatmaps)
