"""`affordwire train`."""

from dataclasses import dataclass
from pathlib import Path

from affordwire.config import parse


@dataclass(frozen=True)
class Options:
    """Train a policy on a prepared dataset. The same command again resumes it."""

    data: Path
    """The dataset, made by `affordwire prepare`."""
    out: Path
    """The run's folder. The final weights go to model.safetensors in it."""
    init_from: Path | None = None
    """Start from the weights of this run, checkpoint file or Hub id."""


def main(arguments: list[str]) -> None:
    options, config = parse(
        Options, arguments, prog="affordwire train", sections=("model", "train", "runtime")
    )
    from affordwire.training.loop import train

    print(f"The weights are in {train(config, options.data, options.out, options.init_from)}")
