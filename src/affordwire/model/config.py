"""The architecture's settings. Importing them costs nothing: there is no torch here."""

from dataclasses import dataclass, field
from typing import Literal, get_args

Wiring = Literal[
    "base", "cat-lazy", "res-lazy", "cat-active", "res-active", "no-stop-grad", "oracle-input"
]
WIRINGS: tuple[Wiring, ...] = get_args(Wiring)

Precision = Literal["auto", "bf16", "fp32"]


@dataclass(frozen=True)
class NanoConfig:
    """The size of the `nano` backbone. Pretrained backbones bring their own."""

    nano_width: int = 128
    """Width of the transformer."""
    nano_layers: int = 4
    """Depth of the transformer, and so of the expert."""
    stem_width: int = 32
    """Channels after the first of the stem's three convolutions. The second has twice as many."""


@dataclass(frozen=True)
class ModelConfig:
    """The architecture."""

    wiring: Wiring = "res-active"
    """How the affordance head joins the policy."""
    backbone: str = "Qwen/Qwen3-VL-2B-Instruct"
    """`nano`, or the Hub id or folder of a Qwen3-VL or SmolVLM model."""
    pretrained: bool = True
    """Start a Qwen3-VL or SmolVLM backbone from its weights, not from random ones."""
    image_size: int = 256
    """Side of the images that the backbone sees. Frames of another size are resized."""
    state: Literal["none", "position", "full"] = "none"
    """What the expert is told of the robot: `position` is hand position and finger opening."""
    expert_width: int = 1024
    """Width of the action expert."""
    attention_size: int = 64
    """Width of each attention head in the expert and in `nano`."""
    head_width: int = 256
    """Channels of the head's feature r. Its two finer stages have a half and a quarter."""
    sigma: float = 0.03
    """Standard deviation of the label's Gaussian, as a share of the image side."""
    chunk: int = 8
    """Actions predicted at once."""
    flow_steps: int = 4
    """Euler steps from noise to actions."""
    nano: NanoConfig = field(default_factory=NanoConfig)
