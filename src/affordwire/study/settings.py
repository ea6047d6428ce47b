"""A study's settings. Importing them costs nothing."""

from dataclasses import dataclass

from affordwire.errors import AffordwireError
from affordwire.evaluation.settings import EvalSettings
from affordwire.model.config import WIRINGS, WiringName

MAX_SEEDS = 100


@dataclass(frozen=True)
class StudySettings:
    """The grid, and how each of its cells is evaluated."""

    wirings: tuple[WiringName, ...] = tuple(WIRINGS)
    """The variants. More can be added to a study later."""
    seeds: int = 3
    """How many seeds, counting up from --seed. More can be added later."""
    suite: tuple[str, ...] = ()
    """Suites or BDDL files to evaluate on. By default, LIBERO's tasks that the dataset holds."""
    tasks: tuple[int, ...] | None = None
    """Indices within each --suite."""
    modules: tuple[str, ...] = ()
    """Python modules or files that register your own object classes with LIBERO."""
    trials: int = EvalSettings.trials
    """Episodes for each task. More can be added later."""
    draft_eval: bool = False
    """Evaluate with draft rendering. These are not the benchmark's pixels."""
    fresh_scenes: bool = False
    """Sample new scenes in place of the benchmark's init states. Use it to choose settings."""
    max_steps: int | None = None
    """Steps after which an episode has failed. By default the suite's limit."""
    videos: int = 1
    """Successes, and failures, to film for each task. Only res-active's first seed is filmed."""
    workers: int | None = None
    """Simulator processes. By default, as many as the cores and the memory allow."""

    def __post_init__(self) -> None:
        if not self.wirings:
            raise AffordwireError(f"--wirings is empty. Choose from {', '.join(WIRINGS)}.")
        if not 1 <= self.seeds <= MAX_SEEDS:
            raise AffordwireError(f"--seeds is {self.seeds}. Give a count from 1 to {MAX_SEEDS}.")
        if self.tasks and not self.suite:
            raise AffordwireError("--tasks picks within a suite. Give --suite too.")
        self.evaluation()  # It checks the rest.

    def evaluation(self) -> EvalSettings:
        return EvalSettings(
            trials=self.trials,
            draft=self.draft_eval,
            fresh_scenes=self.fresh_scenes,
            max_steps=self.max_steps,
            videos=self.videos,
            workers=self.workers,
        )
