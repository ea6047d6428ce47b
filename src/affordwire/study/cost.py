"""What a study on the paper's backbone will take. Importing this costs nothing."""

from affordwire.study import paper
from affordwire.study.settings import StudySettings
from affordwire.training.config import Config

SAMPLES_PER_SECOND = 160
EPISODES_PER_MINUTE = 500
"""The targets for one H100 with 16 cores, in docs/performance.md."""
WEIGHTS_GB, CHECKPOINTS_GB, DATASET_GB = 10.4, 3 * 31, 11
"""A cell's final weights, the checkpoints of the cell in progress, and the four suites' frames."""


def describe_cost(config: Config, settings: StudySettings) -> str | None:
    """None for another backbone, whose speed is not known."""
    if paper.BACKBONE.partition("/")[2] not in config.model.backbone:
        return None
    variants = [variant for variant, _ in settings.cells(config.train.seed)]
    tasks = len(settings.suite or paper.SUITES) * (
        len(settings.tasks or ()) or paper.TASKS_IN_A_SUITE
    )
    zeroed = sum(len(variant.arms) - 1 for variant in variants)
    episodes = tasks * (len(variants) * settings.trials + zeroed * settings.trials_when_zeroed)
    samples = len(variants) * config.train.steps * config.train.batch_size
    hours = samples / SAMPLES_PER_SECOND / 3600 + episodes / EPISODES_PER_MINUTE / 60
    disk = len(variants) * WEIGHTS_GB + CHECKPOINTS_GB + DATASET_GB
    return (
        f"This study needs about {hours:,.1f} GPU-hours on H100s and {disk:,.0f} GB "
        f"of disk, with {tasks} tasks. The time assumes {SAMPLES_PER_SECOND} samples a second on "
        "each GPU, which has not been measured: `make test-gpu` gives yours."
    )
