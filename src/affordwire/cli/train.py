"""`affordwire train`."""

from dataclasses import dataclass
from pathlib import Path

from affordwire.cli.presets import parse
from affordwire.data.dataset import Dataset


@dataclass(frozen=True)
class Options:
    """Train a policy on a prepared dataset. The same command again resumes it."""

    data: Path
    """The dataset, made by `affordwire prepare`."""
    out: Path
    """The run's folder. The final weights go to model.safetensors in it."""
    init_from: str | None = None
    """Start from the weights of this run, checkpoint or Hub id (owner/name@revision)."""


def main(arguments: list[str]) -> None:
    options, config = parse(
        Options, arguments, prog="affordwire train", sections=("model", "train", "runtime")
    )
    from affordwire.training.loop import train

    check = None
    if config.runtime.rollout_every:
        from affordwire.evaluation.checks import closed_loop_check

        check = closed_loop_check(Dataset(options.data), config.runtime.rollout_trials)
    weights = train(config, options.data, options.out, options.init_from, check)
    print(f"The weights are in {weights}")
