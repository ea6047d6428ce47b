"""Parsing the arguments of a command that takes a preset, a config file and flags over both."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, make_dataclass, replace
from pathlib import Path
from typing import Any, get_args

from affordwire.cli.arguments import Options, parse_arguments
from affordwire.config import Preset, resolve
from affordwire.training.config import Config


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
    parsed: Any = parse_arguments(command, arguments, prog, options.__doc__)
    return parsed.command, replace(config, **{name: getattr(parsed, name) for name in sections})
