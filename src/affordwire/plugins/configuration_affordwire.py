"""The settings of `lerobot-train --policy.type=affordwire`."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from lerobot.configs import NormalizationMode, PreTrainedConfig
from lerobot.optim import AdamWConfig, CosineDecayWithWarmupSchedulerConfig

from affordwire.config import resolve
from affordwire.errors import AffordwireError
from affordwire.model.config import ModelConfig
from affordwire.model.header import parse_header
from affordwire.training.config import Config
from affordwire.training.optimizers import FINAL_RATE

ADAMW_SHARE = 0.2
"""Of a preset's learning rates, if those are meant for Muon, which LeRobot does not have."""


@PreTrainedConfig.register_subclass("affordwire")
@dataclass
class AffordwireConfig(PreTrainedConfig):
    preset: str = "paper"
    config_file: str | None = None
    """A YAML or JSON file of settings over the preset, as `affordwire train --config` takes."""
    wiring: str | None = None
    """In place of the preset's, like the next three."""
    backbone: str | None = None
    state: str | None = None
    affordance_weight: float | None = None
    header: str | None = None
    """The network as it was first built, so that a checkpoint needs no other file."""
    push_to_hub: bool = False
    normalization_mapping: dict[str, NormalizationMode] = field(default_factory=dict)
    """Empty, since the network scales its own inputs and actions."""

    @property
    def settings(self) -> Config:
        settings = resolve(self.preset, Path(self.config_file) if self.config_file else None)
        given = {name: getattr(self, name) for name in ("wiring", "backbone", "state")}
        model = replace(settings.model, **{name: one for name, one in given.items() if one})
        return replace(settings, model=model)

    @property
    def model(self) -> ModelConfig:
        return (
            parse_header(self.header, Path("config.json")).model
            if self.header
            else self.settings.model
        )

    @property
    def learning_rates(self) -> tuple[float, float]:
        """The backbone's, and that of the rest."""
        train = self.settings.train
        share = ADAMW_SHARE if train.optimizer == "muon" else 1
        return share * train.backbone_learning_rate, share * train.learning_rate

    def validate_features(self) -> None:
        if self.model.wiring_config.oracle_view:
            raise AffordwireError(
                "oracle-input needs the simulator's state. Use `affordwire train`."
            )

    def get_optimizer_preset(self) -> AdamWConfig:
        train = self.settings.train
        return AdamWConfig(
            lr=self.learning_rates[1],
            betas=(0.9, 0.95),
            weight_decay=train.weight_decay,
            grad_clip_norm=train.clip_norm,
        )

    def get_scheduler_preset(self) -> CosineDecayWithWarmupSchedulerConfig:
        train, peak = self.settings.train, self.learning_rates[1]
        warmup = round(train.warmup * train.steps)
        return CosineDecayWithWarmupSchedulerConfig(warmup, train.steps, peak, FINAL_RATE * peak)

    @property
    def action_delta_indices(self) -> list[int]:
        return list(range(self.model.chunk))

    @property
    def observation_delta_indices(self) -> None:
        return None

    @property
    def reward_delta_indices(self) -> None:
        return None
