"""The paper's Fig. 1: backbone, head, bridge and expert, joined."""

import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int, UInt8
from torch import Tensor, nn

from affordwire.embodiment import PANDA, Embodiment
from affordwire.model.backbone import Backbone
from affordwire.model.config import ModelConfig
from affordwire.model.expert import Context, Expert
from affordwire.model.heatmap import gaussian
from affordwire.model.nano import Nano
from affordwire.model.scaling import Scaling
from affordwire.model.wiring import AffordanceWiring, Wired


class Inputs(NamedTuple):
    """A batch of observations. A policy ignores the state or the oracle unless it needs it."""

    images: UInt8[Tensor, "batch view side side 3"]
    prompts: Int[Tensor, "batch text"]
    state: Float[Tensor, "batch state"]
    oracle: Float[Tensor, "batch 2"]


class Supervision(NamedTuple):
    """What a batch of observations should lead to, and the random draws of Eq. 1."""

    actions: Float[Tensor, "batch chunk action"]
    targets: Float[Tensor, "batch view 2"]
    noise: Float[Tensor, "batch draw chunk action"]
    time: Float[Tensor, "batch draw"]


class Network(nn.Module):
    def __init__(
        self, config: ModelConfig, backbone: Backbone, embodiment: Embodiment = PANDA
    ) -> None:
        super().__init__()
        self.config, self.backbone, self.embodiment = config, backbone, embodiment
        self.scaling = Scaling(config.state, embodiment)
        self.expert = Expert(
            config, backbone.width, backbone.depth, self.scaling.state_dim, len(embodiment.actions)
        )
        # Built last, so that one seed gives every wiring the same backbone and the same expert.
        self.wiring = _wiring(config, backbone) if config.wiring_config.head else None

    def forward(self, inputs: Inputs, supervision: Supervision) -> tuple[Tensor, Tensor | None]:
        """The two terms of Eq. 4: the action loss, and the affordance loss if there is a head."""
        context, wired = self.observe(inputs, targets=supervision.targets)
        actions = self.scaling.to_network(supervision.actions)
        action_loss = self.expert.loss(context, actions, supervision.noise, supervision.time)
        return action_loss, wired.loss if wired else None

    def predict(
        self, inputs: Inputs, noise: Float[Tensor, "batch chunk action"], heatmaps: bool = False
    ) -> tuple[Float[Tensor, "batch chunk action"], Float[Tensor, "batch view y x"] | None]:
        """Actions in the simulator's units, and the heatmaps if wanted and there is a head."""
        context, wired = self.observe(inputs, heatmaps=heatmaps)
        actions = self.scaling.to_simulator(self.expert.sample(context, noise))
        return actions, wired.heatmaps if wired else None

    def diagnose(self, inputs: Inputs) -> tuple[Float[Tensor, "batch view y x"], Tensor]:
        """The heatmaps, and the magnitude of the bridge's term relative to the tokens' own path."""
        assert self.wiring is not None
        seen, positions = (
            self.backbone(self.pixels(inputs), inputs.prompts),
            self.backbone.positions,
        )
        tokens = self.expert.project(seen.hidden)
        wired = self.wiring(seen.hidden, positions, seen.instruction, tokens, heatmaps=True)
        return wired.heatmaps, self.wiring.bridge.ratio(tokens, wired.feature, positions)

    def pixels(self, inputs: Inputs) -> Float[Tensor, "batch view side side 3"]:
        """The one preprocessing path, of training and of acting: the backbone's size, -1 to 1."""
        side = self.config.image_size
        pixels = inputs.images.float().mul_(2 / 255).sub_(1)
        if pixels.shape[2] != side:
            planes = pixels.flatten(0, 1).permute(0, 3, 1, 2)
            planes = F.interpolate(planes, (side, side), mode="bicubic", antialias=True)
            pixels = planes.clamp_(-1, 1).permute(0, 2, 3, 1).unflatten(0, pixels.shape[:2])
        if self.config.wiring_config.oracle_view:
            grey = 2 * gaussian(inputs.oracle, side, self.config.sigma) - 1
            pixels = torch.cat([pixels, grey[:, None, ..., None].expand(-1, -1, -1, -1, 3)], dim=1)
        return pixels

    def compile_blocks(self, **options: Any) -> None:
        """Compile each kind of repeated block once, which is far quicker than the whole."""
        for block in [*self.backbone.blocks(), *self.expert.projections, *self.expert.blocks]:
            block.compile(**options)

    def observe(
        self, inputs: Inputs, targets: Tensor | None = None, heatmaps: bool = False
    ) -> tuple[Context, Wired | None]:
        """All that comes before the flow: what the expert reads, and what the head gave."""
        seen = self.backbone(self.pixels(inputs), inputs.prompts)
        tokens, wired = self.expert.project(seen.hidden), None
        if self.wiring is not None:
            positions = self.backbone.positions
            wired = self.wiring(seen.hidden, positions, seen.instruction, tokens, targets, heatmaps)
            tokens = wired.tokens
        return self.expert.read(tokens, seen.mask, self.scaling.state(inputs.state)), wired


def build(
    config: ModelConfig,
    seed: int = 0,
    description: dict[str, Any] | None = None,
    embodiment: Embodiment = PANDA,
) -> Network:
    """A new network. With a checkpoint's `description` of the backbone, nothing is downloaded."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if config.backbone == "nano":
            return Network(config, Nano(config, embodiment), embodiment)
        from affordwire.model.families import pretrained_backbone

        return Network(config, pretrained_backbone(config, embodiment, description), embodiment)


def _wiring(config: ModelConfig, backbone: Backbone) -> AffordanceWiring:
    wiring = config.wiring_config
    finest = 4 * backbone.positions.shape[-1]
    return AffordanceWiring(
        backbone.width,
        config.expert_width,
        topology=wiring.topology,
        start=wiring.start,
        scale=config.bridge_scale,
        stop_gradient=wiring.stop_gradient,
        head_width=config.head_width,
        upsample=math.ceil(config.image_size / 2 / finest),
        sigma=config.sigma,
    )
