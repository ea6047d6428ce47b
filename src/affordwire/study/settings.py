"""A study's settings. Importing them costs nothing."""

from dataclasses import dataclass

from affordwire.errors import AffordwireError
from affordwire.evaluation.settings import EvalSettings
from affordwire.model.config import WIRINGS, WiringName
from affordwire.study.variants import Variant

MAX_SEEDS = 100


@dataclass(frozen=True)
class StudySettings:
    """The grid, and how each of its cells is evaluated."""

    wirings: tuple[WiringName, ...] = tuple(WIRINGS)
    """The variants. More can be added to a study later."""
    seeds: int = 3
    """How many seeds, counting up from --seed. More can be added later."""
    shuffled: bool = False
    """Beyond the paper: add res-active with a head that is trained on shuffled labels."""
    bridge_scales: tuple[float, ...] = ()
    """Beyond the paper: add res-active with each of these as its --bridge-scale."""
    affordance_weights: tuple[float, ...] = ()
    """Beyond the paper: add no-stop-grad with each of these as its --affordance-weight."""
    extra_seeds: int = 3
    """How many of the seeds those added variants get."""
    suite: tuple[str, ...] = ()
    """Suites or BDDL files to evaluate on. By default, LIBERO's tasks that the dataset holds."""
    tasks: tuple[int, ...] | None = None
    """Indices within each --suite."""
    modules: tuple[str, ...] = ()
    """Python modules or files that register your own object classes with LIBERO."""
    trials: int = EvalSettings.trials
    """Episodes for each task. More can be added later."""
    zeroed_trials: int | None = None
    """Fewer of them, for the evaluations with the bridge zeroed."""
    vary: tuple[str, ...] = ()
    """Variations of each scene in evaluation, such as layout."""
    vary_level: int = EvalSettings.vary_level
    """The strength of the variations, from 1 to 5."""
    draft_eval: bool = False
    """Evaluate with draft rendering. These are not the benchmark's pixels."""
    fresh_scenes: bool = False
    """Sample new scenes in place of the benchmark's init states. Use it to choose settings."""
    scenes_by_seed: bool = False
    """With --fresh-scenes, give each seed scenes of its own. That narrows the intervals."""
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
        if self.scenes_by_seed and not self.fresh_scenes:
            raise AffordwireError("--scenes-by-seed needs --fresh-scenes.")
        if self.extra_seeds < 0:
            raise AffordwireError(f"--extra-seeds is {self.extra_seeds}. Give 0 or more.")
        if self.zeroed_trials is not None and self.zeroed_trials < 1:
            raise AffordwireError(f"--zeroed-trials is {self.zeroed_trials}. Give 1 or more.")
        self.evaluation()  # It checks the rest.

    @property
    def trials_when_zeroed(self) -> int:
        return min(self.trials, self.zeroed_trials or self.trials)

    def cells(self, first_seed: int) -> list[tuple[Variant, int]]:
        """Seeds are outermost, so that a study that stops early still holds whole comparisons."""
        extras = [Variant("res-active", "shuffle_labels", 1)] * self.shuffled
        extras += [Variant("res-active", "bridge_scale", one) for one in self.bridge_scales]
        extras += [
            Variant("no-stop-grad", "affordance_weight", one) for one in self.affordance_weights
        ]
        return [
            (variant, first_seed + number)
            for number in range(self.seeds)
            for variant in dict.fromkeys(map(Variant, self.wirings))
            | dict.fromkeys(extras * (number < self.extra_seeds))
        ]

    def evaluation(self) -> EvalSettings:
        return EvalSettings(
            trials=self.trials,
            draft=self.draft_eval,
            fresh_scenes=self.fresh_scenes,
            max_steps=self.max_steps,
            vary=self.vary,
            vary_level=self.vary_level,
            videos=self.videos,
            workers=self.workers,
        )
