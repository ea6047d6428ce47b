"""`affordwire pretrain`."""

from pathlib import Path

from affordwire.cli.arguments import parse_arguments
from affordwire.pretraining.settings import PretrainSettings

DEFAULTS = PretrainSettings()


def pretrain(
    out: Path,
    settings: PretrainSettings = DEFAULTS,
    workers: int | None = None,
    device: str = "auto",
) -> None:
    """Teach a nano backbone which object is where, and which one the words mean.

    It needs no demos. The same command again resumes it.

    Args:
        out: The backbone's folder, for `affordwire train --backbone`.
        workers: Processes that render. The default fits the cores and the memory.
        device: Where it trains: cpu or cuda. `auto` takes a GPU if there is one.
    """
    from affordwire.pretraining import run

    errors = run.pretrain(settings, out, workers, device)
    print(
        f"In {errors['frames']} held-out frames it finds the named object with a mean error of "
        f"{errors['mean_error_px']:.1f} px. A guess that is blind to the image has "
        f"{errors['blind_mean_error_px']:.1f} px.\nThe backbone is in {out}"
    )


def main(arguments: list[str]) -> None:
    parse_arguments(pretrain, arguments, "affordwire pretrain")
