"""A run's whole configuration: a preset, then a config file, then flags, each over the last."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from affordwire.conventions import Rendering
from affordwire.data.dataset import DatasetSettings
from affordwire.errors import AffordwireError
from affordwire.model.config import ModelConfig, NanoConfig
from affordwire.training.config import Config, TrainConfig
from affordwire.training.runtime import RuntimeConfig

Preset = Literal["paper", "small", "nano", "nano-libero"]

_PAPER = Config(
    model=ModelConfig(),
    train=TrainConfig(),
    data=DatasetSettings(Rendering(size=256), jpeg_quality=90),
    runtime=RuntimeConfig(),
)
PRESETS: dict[str, Config] = {
    "paper": _PAPER,
    "small": replace(
        _PAPER,
        model=ModelConfig(
            backbone="HuggingFaceTB/SmolVLM2-256M-Video-Instruct",
            image_size=512,
            expert_width=384,
            expert_mlp=1536,
            head_width=128,
        ),
        runtime=RuntimeConfig(micro_batch=4),
    ),
    "nano": Config(
        model=ModelConfig(
            backbone="nano",
            image_size=96,
            state="position",
            expert_width=128,
            expert_mlp=256,
            attention_size=32,
            head_width=64,
        ),
        train=TrainConfig(
            steps=5000,
            batch_size=32,
            optimizer="muon",
            learning_rate=5e-3,
            backbone_learning_rate=5e-3,
            noise_draws=4,
        ),
        data=DatasetSettings(Rendering(size=96), jpeg_quality=None, frame_stride=3),
        runtime=RuntimeConfig(micro_batch=32, loader_threads=1, measure_every=250, save_every=500),
    ),
}
_NANO = PRESETS["nano"]
PRESETS["nano-libero"] = replace(
    _NANO,
    model=replace(
        _NANO.model,
        state="full",
        state_frequencies=3,
        noise_scale=0.0,
        expert_width=96,
        expert_mlp=288,
        head_width=48,
        nano=NanoConfig(96, nano_layers=3, stem_width=24, stem_blocks=1, object_queries=4),
    ),
    train=replace(
        _NANO.train,
        steps=6000,
        batch_size=48,
        learning_rate=5e-3,
        backbone_learning_rate=1.5e-3,
        weight_decay=0.02,
        affordance_weight=10.0,
        shift=2,
    ),
    data=DatasetSettings(Rendering(size=96, draft=True), jpeg_quality=None, frame_stride=2),
    runtime=replace(_NANO.runtime, micro_batch=24, measure_every=500, save_every=250),
)


def resolve(preset: str, config_file: Path | None = None) -> Config:
    """The preset, with whatever a YAML or JSON file sets."""
    if preset not in PRESETS:
        raise AffordwireError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
    if config_file is None:
        return PRESETS[preset]
    from affordwire.config_file import apply_file

    return apply_file(PRESETS[preset], config_file)
