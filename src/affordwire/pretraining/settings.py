"""The settings of pretraining. Importing them costs nothing: there is no torch here."""

from dataclasses import dataclass, field

from affordwire.config import PRESETS
from affordwire.errors import AffordwireError
from affordwire.model.config import ModelConfig, NanoConfig

TASK_SETTINGS = {"suite", "tasks", "modules"}
_POLICY = PRESETS["nano-libero"].model


@dataclass(frozen=True)
class PretrainSettings:
    """What the backbone sees, and for how long. The defaults are those of nano-libero."""

    suite: tuple[str, ...] = (
        "libero_spatial",
        "libero_object",
        "libero_goal",
        "libero_10",
        "libero_90",
    )
    """LIBERO's suites, or BDDL files of your own, or folders of them."""
    tasks: tuple[int, ...] | None = None
    """Indices within each suite. By default, all its tasks."""
    modules: tuple[str, ...] = ()
    """Python modules or files that register your own object classes with LIBERO."""
    frames: int = 30_000
    """Posed scenes, shared equally among the suites. At 96 px each takes 57 kB of disk."""
    steps: int = 6000
    """Optimiser steps."""
    batch_size: int = 32
    """Frames in a step."""
    learning_rate: float = 5e-3
    """Peak learning rate."""
    seed: int = 0
    """Decides the scenes, the initial weights and the batches."""
    image_size: int = _POLICY.image_size
    """Side of each view, in pixels."""
    attention_size: int = _POLICY.attention_size
    """Width of each attention head."""
    nano: NanoConfig = field(default=_POLICY.nano)

    def __post_init__(self) -> None:
        sizes = vars(self) | vars(self.nano)
        for name in sizes.keys() - TASK_SETTINGS - {"nano"}:
            least = 0 if name in ("seed", "stem_blocks") else 1e-9
            if not least <= sizes[name] < 2**32:
                flag, wanted = name.replace("_", "-"), "above zero" if least else "of 0 or more"
                raise AffordwireError(f"--{flag} is {sizes[name]}. Give a value {wanted}.")
        units = {"nano_width": self.attention_size, "attention_size": 4, "image_size": 16}
        for name, unit in units.items():
            if sizes[name] % unit:
                flag = name.replace("_", "-")
                raise AffordwireError(f"--{flag} is {sizes[name]}. Give a multiple of {unit}.")
        if not self.suite:
            raise AffordwireError("--suite is empty. Name a suite, or a BDDL file.")

    @property
    def model(self) -> ModelConfig:
        return ModelConfig(
            backbone="nano",
            image_size=self.image_size,
            attention_size=self.attention_size,
            expert_width=self.nano.nano_width,
            nano=self.nano,
        )
