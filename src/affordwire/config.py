"""A run's whole configuration: a preset, then a config file, then flags, each over the last."""

import argparse
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, make_dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import tyro

from affordwire.conventions import Rendering
from affordwire.data.dataset import DatasetSettings
from affordwire.errors import AffordwireError
from affordwire.model.config import WIRINGS, ModelConfig
from affordwire.training.config import RuntimeConfig, TrainConfig

__all__ = ["PRESETS", "WIRINGS", "Config", "parse", "resolve"]

Options = TypeVar("Options")
Preset = Literal["paper", "small", "nano"]

# Every number in a configuration is above zero, but for these, which have a range of their own.
RANGES = {
    "seed": (0, 2**32 - 1),
    "warmup": (0, 1),
    "jpeg_quality": (1, 100),
    "size": (16, 2048),
    "image_size": (16, 2048),
} | dict.fromkeys(
    ["backbone_learning_rate", "weight_decay", "affordance_weight", "shift", "held_out"],
    (0, math.inf),
)


@dataclass(frozen=True)
class Config:
    model: ModelConfig
    train: TrainConfig
    data: DatasetSettings
    runtime: RuntimeConfig

    def __post_init__(self) -> None:
        if self.train.optimizer == "muon" and self.runtime.parallel == "fsdp":
            raise AffordwireError(
                "Muon needs whole matrices. Use --parallel ddp, or --optimizer adamw."
            )
        for name, value in _numbers(self):
            if name in RANGES:
                low, high = RANGES[name]
                if not (low <= value <= high and value < math.inf):
                    raise AffordwireError(f"{name} is {value}. Give a value from {low} to {high}.")
            elif not 0 < value < math.inf:
                raise AffordwireError(f"{name} is {value}. Give a finite value above zero.")


def _numbers(settings: Any) -> Iterator[tuple[str, float]]:
    for name, value in vars(settings).items():
        if is_dataclass(value):
            yield from _numbers(value)
        elif type(value) in (int, float):
            yield name, value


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


def resolve(preset: str, config_file: Path | None = None) -> Config:
    """The preset, with whatever a YAML or JSON file sets."""
    if preset not in PRESETS:
        raise AffordwireError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
    if config_file is None:
        return PRESETS[preset]
    from affordwire.config_file import apply_file

    return apply_file(PRESETS[preset], config_file)


def parse(
    options: type[Options],
    arguments: list[str],
    *,
    prog: str,
    sections: Sequence[str] = ("model", "train", "data", "runtime"),
    default_preset: Preset = "paper",
) -> tuple[Options, Config]:
    """Parse a command's own dataclass of options, --preset, --config and a flag for each setting.

    Flags carry no prefix (`--steps`, `--wiring`, `--per-task`). Only the named sections of the
    configuration get flags. Mark a field with `tyro.conf.Positional` to make it positional.
    """
    first = argparse.ArgumentParser(prog=prog, add_help=False, allow_abbrev=False)
    first.add_argument("--preset", default=default_preset, choices=get_args(Preset))
    first.add_argument("--config", type=Path)
    chosen, _ = first.parse_known_args(arguments)
    config = resolve(chosen.preset, chosen.config)

    @dataclass(frozen=True)
    class Defaults:
        """Where the other settings come from."""

        preset: Preset = default_preset
        """The defaults shown below are this preset's."""
        config: Path | None = None
        """A YAML or JSON file of settings, applied over the preset and under the flags."""

    command = make_dataclass(
        "Command",
        [("command", options), ("defaults", Defaults)]
        + [
            (section.name, section.type, field(default=getattr(config, section.name)))
            for section in fields(Config)
            if section.name in sections
        ],
    )
    parsed: Any = tyro.cli(
        command,
        args=arguments,
        prog=prog,
        description=options.__doc__,
        config=(tyro.conf.OmitArgPrefixes,),
    )
    return parsed.command, replace(config, **{name: getattr(parsed, name) for name in sections})
