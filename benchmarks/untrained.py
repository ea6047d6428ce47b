"""A checkpoint for benchmarks that time the machinery around a policy, not its skill."""

import sys
from dataclasses import replace
from pathlib import Path

AFFORDWIRE = [sys.executable, "-m", "affordwire"]


def write_nano(folder: Path) -> Path:
    """The `nano` preset with random weights and no state input."""
    from affordwire.config import PRESETS
    from affordwire.model.checkpoint import WEIGHTS, Provenance, write_checkpoint
    from affordwire.model.network import build

    preset = PRESETS["nano"]
    network = build(replace(preset.model, state="none"))
    provenance = Provenance(preset.data.rendering, {})
    write_checkpoint(folder / WEIGHTS, network, provenance, network.state_dict())
    return folder
