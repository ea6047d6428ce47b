"""An evaluation's settings. Importing them costs nothing: there is no simulator here."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal

from affordwire.errors import AffordwireError
from affordwire.suites.libero_plus import Axis
from affordwire.suites.variations import DEFAULT_LEVEL, find_variations

PAPER_SUITES = ("libero_spatial", "libero_object", "libero_goal", "libero_10")

RANGES = {
    "trials": (1, 10_000),
    "sample": (1, 1_000_000),
    "seed": (0, 2**32 - 1),
    "size": (16, 2048),
    "execute": (1, 1000),
    "max_steps": (1, 100_000),
    "batch": (1, 1024),
    "videos": (0, 10_000),
    "workers": (1, 1024),
    "ensemble_decay": (-10, 10),
}


@dataclass(frozen=True)
class EvalSettings:
    """What is evaluated, and how. The defaults are the benchmark's common protocol."""

    suite: tuple[str, ...] = PAPER_SUITES
    """Suites of LIBERO, LIBERO-PRO or LIBERO-plus, or BDDL files of your own, or their folders."""
    tasks: tuple[int, ...] | None = None
    """Indices within each suite. By default, all its tasks."""
    trials: int = 50
    """Episodes for each task. LIBERO-plus has one."""
    seed: int = 7
    """Decides the scenes and a checkpoint's noise."""
    fresh_scenes: bool = False
    """Sample new scenes in place of the benchmark's init states. Use it to choose settings."""
    zero_bridge: bool = False
    """Zero the bridge while the head still runs."""
    draft: bool = False
    """Render faster with thinned meshes. These are not the benchmark's pixels."""
    size: int | None = None
    """Side of the rendered views. By default the policy's own, or 256 if it names none."""
    execute: int | None = None
    """Actions executed from each chunk. By default all; 5 of openpi's; 1 with --ensemble."""
    max_steps: int | None = None
    """Steps after which an episode has failed. By default the suite's limit."""
    batch: int | None = None
    """Observations in each of a checkpoint's batches. By default 1 on a CPU and 8 on a GPU."""
    device: str = "auto"
    """Where a checkpoint runs: cpu, cuda or cuda:N. `auto` takes a GPU if there is one."""
    videos: int = 0
    """Film this many successes and this many failures of each task."""
    workers: int | None = None
    """Simulator processes. By default one a core, or 1.5 with a GPU, as far as memory allows."""
    vary: tuple[str, ...] = ()
    """Variations of each episode: layout, camera, light, texture, robot, noise or language."""
    vary_level: int = DEFAULT_LEVEL
    """The strength of the variations, from 1 to 5."""
    ensemble: bool = False
    """Average the actions that successive chunks predict for each step: temporal ensembling."""
    ensemble_decay: float = 0.01
    """With --ensemble, the i-th oldest prediction has the weight exp(-decay * i)."""
    modules: tuple[str, ...] = ()
    """Python modules or files that register your own object classes with LIBERO."""
    resume: bool = False
    """Your word that a policy without a fingerprint is the one that began --out."""
    api_key_env: str | None = None
    """The environment variable whose key is sent to the server. By default no key is sent."""
    dialect: Literal["auto", "openpi", "starvla"] = "auto"
    """The server's protocol. `auto` tells it from the server's first message."""
    unnorm_key: str | None = None
    """For a StarVLA checkpoint of several datasets, the one whose action statistics to use."""
    benchmark_dir: Path | None = None
    """A copy of LIBERO-PRO or LIBERO-plus, with bddl_files/ in it. By default `download`'s."""
    published_prompts: bool = False
    """Take their instructions from the file names, as their own loaders do by mistake."""
    axes: tuple[Axis, ...] = ()
    """Run only these axes of LIBERO-plus."""
    sample: int | None = None
    """Run this many tasks, drawn by --seed in proportion to each axis, level and suite."""

    def __post_init__(self) -> None:
        for name in "suite", "vary", "modules", "axes":  # One name stands for a list of one.
            given = getattr(self, name)
            names = [given] if isinstance(given, str | PathLike) else given
            object.__setattr__(self, name, tuple(map(str, names)))
        if self.tasks is not None:
            indices = self.tasks if isinstance(self.tasks, Iterable) else [self.tasks]
            object.__setattr__(self, "tasks", tuple(map(operator.index, indices)))
        find_variations(self.vary, self.vary_level)
        if not self.suite:
            raise AffordwireError("--suite is empty. Name a suite, or a BDDL file.")
        for name, (low, high) in RANGES.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                flag = name.replace("_", "-")
                raise AffordwireError(f"--{flag} is {value}. Give a value from {low} to {high}.")
