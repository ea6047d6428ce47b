"""The architecture's settings. Importing them costs nothing: there is no torch here."""

from dataclasses import dataclass, field
from typing import Literal

from affordwire.embodiment import Embodiment
from affordwire.errors import AffordwireError

WiringName = Literal[
    "base", "cat-lazy", "res-lazy", "cat-active", "res-active", "no-stop-grad", "oracle-input"
]


@dataclass(frozen=True)
class WiringConfig:
    """One row of the paper's Table I."""

    head: bool = True
    """Whether there is an affordance head with a bridge. The next three describe those."""
    topology: Literal["residual", "concat"] = "residual"
    start: Literal["active", "lazy"] = "active"
    stop_gradient: bool = True
    oracle_view: bool = False
    """Whether the oracle's heatmap is one more input image."""


WIRINGS: dict[WiringName, WiringConfig] = {
    "base": WiringConfig(head=False),
    "cat-lazy": WiringConfig(topology="concat", start="lazy"),
    "res-lazy": WiringConfig(start="lazy"),
    "cat-active": WiringConfig(topology="concat"),
    "res-active": WiringConfig(),
    "no-stop-grad": WiringConfig(stop_gradient=False),
    "oracle-input": WiringConfig(head=False, oracle_view=True),
}

Precision = Literal["auto", "bf16", "fp32"]

MAY_BE_ZERO = ("stem_blocks", "object_queries", "state_frequencies", "noise_scale", "bridge_scale")


@dataclass(frozen=True)
class NanoConfig:
    """The size of the `nano` backbone. Pretrained backbones bring their own."""

    nano_width: int = 128
    """Width of the transformer."""
    nano_layers: int = 4
    """Depth of the transformer, and so of the expert."""
    stem_width: int = 32
    """Channels after the first of the stem's three convolutions. The second has twice as many."""
    stem_blocks: int = 0
    """Residual blocks after each of the last two, through which the instruction acts by FiLM."""
    object_queries: int = 0
    """Learnt tokens after the instruction. `pretrain` gives each one thing that the words name."""


@dataclass(frozen=True)
class ModelConfig:
    """The architecture."""

    wiring: WiringName = "res-active"
    """How the affordance head joins the policy."""
    backbone: str = "Qwen/Qwen3-VL-2B-Instruct"
    """`nano`, the folder of `pretrain`, or a Qwen3-VL or SmolVLM model's folder or Hub id."""
    pretrained: bool = True
    """Start a Qwen3-VL or SmolVLM backbone from its weights, not from random ones."""
    image_size: int = 256
    """Side of the images that the backbone sees. Larger frames are reduced to it."""
    state: Literal["none", "position", "full"] = "none"
    """What the expert is told of the robot: `position` is hand position and finger opening."""
    state_frequencies: int = 0
    """Give the expert this many sines and cosines of each number of the state as well."""
    expert_width: int = 1024
    """Width of the action expert."""
    expert_mlp: int = 4096
    """Hidden units of each MLP in the expert."""
    attention_size: int = 64
    """Width of each attention head in the expert and in `nano`."""
    head_width: int = 256
    """Channels of the head's feature r. Its two finer stages have a half and a quarter."""
    bridge_scale: float = 1.0
    """Multiplies the weights for r that an active bridge starts with."""
    output_norm: bool = True
    """Normalise the expert's last tokens, which bounds its first loss. StarVLA's does not."""
    sigma: float = 0.03
    """Standard deviation of the label's Gaussian, as a share of the image side."""
    chunk: int = 8
    """Actions predicted at once."""
    flow_steps: int = 4
    """Euler steps from noise to actions."""
    noise_scale: float = 1.0
    """The size of the noise that those steps start from. Less gives more typical actions."""
    action_steps: int | None = None
    """Actions to execute from each chunk, unless the caller chooses. By default all."""
    nano: NanoConfig = field(default_factory=NanoConfig)

    def __post_init__(self) -> None:
        if self.wiring not in WIRINGS:
            raise AffordwireError(f"There is no wiring {self.wiring!r}. Try {', '.join(WIRINGS)}.")
        if (self.action_steps or 0) > self.chunk:
            raise AffordwireError(
                f"action_steps is {self.action_steps}, and a chunk has only {self.chunk} actions."
            )
        multiples = {
            "attention_size": (self.attention_size, 4),
            "head_width": (self.head_width, 4),
            "expert_width": (self.expert_width, self.attention_size),
        }
        if self.backbone == "nano":
            multiples["nano_width"] = self.nano.nano_width, self.attention_size
            multiples["image_size"] = self.image_size, 16
        for name, (value, unit) in multiples.items():
            if unit > 0 and value % unit:
                raise AffordwireError(f"{name} is {value}. Give a multiple of {unit}.")

    @property
    def wiring_config(self) -> WiringConfig:
        return WIRINGS[self.wiring]

    def views(self, embodiment: Embodiment) -> int:
        """Images that the backbone sees: the cameras', and the oracle's heatmap if any."""
        return len(embodiment.cameras) + self.wiring_config.oracle_view
