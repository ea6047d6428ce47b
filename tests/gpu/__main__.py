"""`make test-gpu`: the GPU's checks and its speed, written to one file that a user can send."""

import platform
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import psutil
import tyro

from affordwire.errors import AffordwireError
from affordwire.model.hardware import choose_device, describe_device

PACKAGES = ("affordwire", "torch", "transformers", "mujoco")
PATIENCE_SECONDS = 900
PYTEST = "-m pytest tests/gpu -m slow -n 6 -q -rA --show-capture=stdout --tb=short -W ignore"
STEPS = {
    "Driver": ["nvidia-smi", "--query-gpu=name,driver_version,power.limit", "--format=csv"],
    "Checks": [sys.executable, *PYTEST.split()],
    **{
        f"Speed: {part}": [sys.executable, "-m", "benchmarks.policy", "--parts", part]
        for part in ("acting", "training", "evaluation")
    },
}


def main(out: Path = Path("runs/gpu-report.md")) -> None:
    """Check the GPU against the CPU, measure its speed, and write a report.

    Args:
        out: The report. It is written again after each step.
    """
    try:
        device = choose_device("cuda")
    except AffordwireError as error:
        sys.exit(f"These checks need an NVIDIA GPU. {error}")
    machine = f"{describe_device(device)}, {psutil.cpu_count()} cores, {platform.platform()}"
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    sections = ["# affordwire on a GPU", machine, f"Python {platform.python_version()}, {versions}"]
    out.parent.mkdir(parents=True, exist_ok=True)
    failed = []
    for title, command in STEPS.items():
        began = time.perf_counter()
        passed, printed = run(command)
        outcome = f"{'done' if passed else 'FAILED'} in {time.perf_counter() - began:.0f} s"
        sections += [f"## {title}: {outcome}", f"```\n{printed}\n```"]
        print(*sections[-2:], sep="\n", flush=True)
        out.write_text("\n\n".join(sections) + "\n")
        failed += [] if passed else [title]
    print(f"The report is {out}.")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}.")


def run(command: list[str]) -> tuple[bool, str]:
    """Whether it succeeded, and what it printed, without the user's folders."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, type(error).__name__
    printed = done.stdout + (done.stderr[-6000:] if done.returncode else "")
    printed = printed.replace(str(Path.cwd()), ".").replace(str(Path.home()), "~")
    return done.returncode == 0, printed.strip()


if __name__ == "__main__":
    tyro.cli(main)
