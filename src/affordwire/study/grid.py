"""Training and evaluating the grid of variants under one budget. Calling it again resumes."""

import gc
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import torch

import affordwire
from affordwire.data.dataset import Dataset
from affordwire.errors import AffordwireError
from affordwire.evaluation.checks import closed_loop_check, trained_tasks
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.model.checkpoint import read_checkpoint
from affordwire.model.config import WIRINGS
from affordwire.model.grounded import with_backbone_sizes
from affordwire.sim.episode import Task
from affordwire.study import probes
from affordwire.study.baselines import oracle_agreement
from affordwire.study.cells import (
    Cell,
    cell_file,
    media_folder,
    read_cell,
    require_same_scenes,
    summarise_evaluation,
)
from affordwire.study.curves import read_curves
from affordwire.study.ownership import (
    claim_results,
    describe_study,
    require_present_head,
    set_aside_if_stale,
)
from affordwire.study.record import StudyRecord
from affordwire.study.results import OracleRecord
from affordwire.study.scenes import Scenes, probe_scenes
from affordwire.study.settings import StudySettings
from affordwire.study.swaps import instruction_swaps
from affordwire.study.variants import Variant
from affordwire.suites.libero_plus import refuse_its_tasks
from affordwire.suites.tasks import find_tasks
from affordwire.suites.variations import find_variations
from affordwire.training.batches import Batches, require_oracle
from affordwire.training.config import Config
from affordwire.training.distributed import Ranks, init_distributed
from affordwire.training.loop import train
from affordwire.training.start import new_network

FILMED = Variant("res-active")
"""The paper's main model. Only its first seed is filmed."""


def run_study(config: Config, data: Path, out: Path, settings: StudySettings) -> Path:
    """Make each cell that `out/results` lacks, and return that folder.

    Under torchrun all ranks train each cell together, and share out its episodes.
    """
    config = replace(config, model=with_backbone_sizes(config.model))
    cells = [(one, one.configure(config, seed)) for one, seed in settings.cells(config.train.seed)]
    dataset = Dataset(data)
    tasks = _tasks(dataset, settings)
    if any(WIRINGS[name].oracle_view for name in settings.wirings):
        require_oracle(dataset)
    record = describe_study(config, dataset, tasks, settings)
    ranks = init_distributed(config.runtime.device)
    study = _Study(Path(out), record, settings, dataset, tasks, ranks)
    with claim_results(study.results, record):
        if ranks.is_main:
            OracleRecord(oracle_agreement(dataset)).write(study.results)
    for variant, own in cells:
        # One rank decides, whatever a shared file system shows the others.
        if not ranks.all_reduce_max(ranks.is_main and study.has_cell(variant, own.train.seed)):
            filmed = (variant, own.train.seed) == (FILMED, config.train.seed)
            study.make_cell(variant, own, settings.videos * filmed)
            _free_memory()
    return study.results


@dataclass(frozen=True)
class _Study:
    out: Path
    record: StudyRecord
    settings: StudySettings
    dataset: Dataset
    tasks: Sequence[Task]
    ranks: Ranks

    @property
    def results(self) -> Path:
        return self.out / "results"

    @cached_property
    def scenes(self) -> Scenes:
        rendering = self.record.protocol(self.settings.trials).rendering
        variations = find_variations(self.settings.vary, self.settings.vary_level)
        return probe_scenes(self.tasks, rendering, self.record.evaluation.seed, variations)

    def has_cell(self, variant: Variant, seed: int) -> bool:
        """Whether the cell is finished, undamaged and has all the trials."""
        path, protocol = cell_file(self.results, variant.name, seed), self.record.evaluation
        if not path.exists():
            return False
        try:
            cell = read_cell(path, protocol)
        except AffordwireError:
            print(f"{path} is damaged, and will be made again.", flush=True)
            return False
        require_same_scenes(path, cell, protocol)
        arms = self._arms(variant, seed)
        return all(cell.evaluations[arm].trials >= arms[arm].trials for arm in arms)

    def make_cell(self, variant: Variant, config: Config, videos: int) -> None:
        seed = config.train.seed
        folder = self.out / "runs" / f"{variant.name}-seed{seed}"
        if WIRINGS[variant.wiring].head and not folder.exists():
            require_present_head(self.results, self.record)
        if self.ranks.is_main:
            print(f"{variant.name}, seed {seed}", flush=True)
        weights = self._train(config, folder / "run")
        arms = self._arms(variant, seed, videos)
        places = {arm: folder / arm.replace(variant.name, "eval") for arm in arms}
        self._evaluate(weights, config, {places[arm]: arms[arm] for arm in arms})
        if not self.ranks.is_main:
            return
        _free_memory()
        print("Probing the network.", flush=True)
        media = media_folder(self.results, variant.name, seed)
        shutil.rmtree(media, ignore_errors=True)  # They may be of a run that has been deleted.
        if videos:
            shutil.copytree(folder / "eval" / "videos", media / "videos")
        network = read_checkpoint(weights)[0].to(self.ranks.device).eval()
        first = new_network(config.model, seed, self.dataset).to(self.ranks.device).eval()
        batches, swaps, errors = Batches(self.dataset, network, config.train), None, None
        if network.wiring:
            heatmaps = probes.scene_heatmaps(network, self.scenes)
            swaps = instruction_swaps(self.scenes, heatmaps, media if videos else None)
            errors = probes.head_errors(network, batches)
        cell = Cell(
            variant.wiring,
            seed,
            sum(parameter.numel() for parameter in network.parameters()),
            {arm: summarise_evaluation(place) for arm, place in places.items()},
            read_curves(folder / "run"),
            swaps,
            probes.grounding(first, network, self.scenes),
            errors,
            probes.visual_dependence(network, batches),
            variant.setting,
            variant.value,
        )
        # Until there is a cell, another command may have taken the folder with other settings.
        with claim_results(self.results, self.record):
            cell.write(self.results)

    def _arms(self, variant: Variant, seed: int, videos: int = 0) -> dict[str, EvalSettings]:
        shared = replace(self.settings.evaluation(), seed=self.record.evaluation.seed_of(seed))
        zeroed = replace(
            shared, zero_bridge=True, trials=self.settings.trials_when_zeroed, videos=0
        )
        return dict(zip(variant.arms, [replace(shared, videos=videos), zeroed], strict=False))

    def _train(self, config: Config, run: Path) -> Path:
        runtime, check = config.runtime, None
        if runtime.rollout_every:
            check = closed_loop_check(self.dataset, runtime.rollout_trials)
        weights = train(config, self.dataset.root, run, check=check)
        _free_memory()
        return weights

    def _evaluate(self, weights: Path, config: Config, arms: dict[Path, EvalSettings]) -> None:
        policy = affordwire.load(weights, str(self.ranks.device), config.runtime.precision)
        for place, settings in arms.items():
            if self.ranks.is_main:
                set_aside_if_stale(place, self.record, settings.seed, policy.fingerprint)
            self.ranks.barrier()
            evaluate(policy, place, settings, tasks=self.tasks)


def _tasks(dataset: Dataset, settings: StudySettings) -> list[Task]:
    if settings.suite:
        tasks = find_tasks(settings.suite, settings.tasks, settings.modules)
        refuse_its_tasks(tasks, "a study")
    elif not (tasks := trained_tasks(dataset)):
        raise AffordwireError(
            f"{dataset.root} has none of LIBERO's own tasks. Name your BDDL files with --suite."
        )
    return [replace(task, max_steps=settings.max_steps or task.max_steps) for task in tasks]


def _free_memory() -> None:
    """Free the last model's memory and compiled code before the next one is built."""
    torch.compiler.reset()
    gc.collect()
    torch.cuda.empty_cache()
