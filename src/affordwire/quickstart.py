"""The whole recipe at the smallest scale that works: scripted demos to an evaluated policy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from affordwire.config import PRESETS
from affordwire.errors import AffordwireError
from affordwire.model.config import NanoConfig
from affordwire.training.config import Config

SUITE = "libero_goal"
TASKS = (1, 2, 7, 8)
"""Bowl on the stove, bottle on the cabinet, stove on, bowl on the plate: one scene, four goals."""

_NANO = PRESETS["nano"]
CONFIG = replace(
    _NANO,
    model=replace(
        _NANO.model,
        nano=NanoConfig(nano_width=96, nano_layers=3, stem_width=24),
        expert_width=96,
        expert_mlp=192,
        head_width=48,
    ),
    train=replace(
        _NANO.train,
        steps=2000,
        batch_size=16,
        learning_rate=8e-3,
        backbone_learning_rate=8e-3,
        affordance_weight=10.0,
    ),
    data=replace(_NANO.data, frame_stride=2),
)
"""`nano` at half its size, which four tasks do not miss. Chosen on freshly sampled scenes."""


@dataclass(frozen=True)
class Quickstart:
    """Record scripted demos, prepare them, train `nano`, evaluate it and write a page.

    The same command again reuses what is done.
    """

    out: Path
    """The folder for the demos, the dataset, the run, the evaluation and report.html."""
    per_task: int = 30
    """Demos of each task."""
    steps: int = CONFIG.train.steps
    """Training steps."""
    trials: int = 10
    """Official init states of each task."""

    @property
    def config(self) -> Config:
        train = replace(CONFIG.train, steps=self.steps)
        return replace(CONFIG, train=train, data=replace(CONFIG.data, per_task=self.per_task))


def quickstart(settings: Quickstart, announce: Callable[[str], None] = print) -> Path:
    """Run each step that is not yet done, and return the page."""
    from affordwire.data.prepare import prepare
    from affordwire.evaluation.run import evaluate
    from affordwire.evaluation.settings import EvalSettings
    from affordwire.evaluation.statistics import describe
    from affordwire.reporting.report import write_report
    from affordwire.scripted.record import record_demos
    from affordwire.suites.tasks import find_tasks
    from affordwire.training.loop import train

    out, config = settings.out, settings.config
    _require_present_recipe(out)
    protocol = EvalSettings((SUITE,), TASKS, settings.trials, videos=1)
    announce("1/4 Recording scripted demos")
    demos = record_demos(find_tasks([SUITE], TASKS), settings.per_task, out / "demos")
    announce("2/4 Labelling and rendering them")
    prepare(demos, out / "dataset", config.data)
    announce("3/4 Training")
    train(config, out / "dataset", out / "run")
    announce("4/4 Evaluating on the benchmark's init states")
    announce(f"Success: {describe(evaluate(out / 'run', out / 'eval', protocol))}")
    return write_report(out)


def _require_present_recipe(out: Path) -> None:
    """A run of format 1 had other labels and settings. Preparing again would change its data."""
    run = out / "run"
    if (run / "run.json").is_file() and b'"format_version": 1,' in (run / "run.json").read_bytes():
        raise AffordwireError(
            f"{out} holds the quick start of an earlier version, which had another recipe. Choose "
            "another --out (`make quickstart OUT=...`). The old folder still works with `eval` and "
            f"`report`, and this finishes its run: affordwire train --config {run}/config.json "
            f"--data {out}/dataset --out {run}"
        )
