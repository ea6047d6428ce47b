"""Training and evaluating the grid of variants under one budget. Calling it again resumes."""

import gc
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

import affordwire
from affordwire.data.dataset import Dataset
from affordwire.errors import AffordwireError
from affordwire.evaluation.checks import closed_loop_check, trained_tasks
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.model.config import WIRINGS, WiringConfig, WiringName
from affordwire.model.policy import TrainedPolicy
from affordwire.sim.episode import Task
from affordwire.study import paper
from affordwire.study.cells import (
    Cell,
    InstructionSwaps,
    cell_file,
    media_folder,
    read_cell,
    require_same_scenes,
    summarise_evaluation,
)
from affordwire.study.curves import read_curves
from affordwire.study.ownership import claim_results, describe_study, set_aside_if_stale
from affordwire.study.probes import instruction_probe, oracle_agreement, scene_of
from affordwire.study.record import StudyRecord
from affordwire.study.results import OracleRecord
from affordwire.study.settings import StudySettings
from affordwire.suites.tasks import find_tasks
from affordwire.training.batches import held_out_episodes, require_oracle
from affordwire.training.config import Config
from affordwire.training.distributed import Ranks, init_distributed
from affordwire.training.loop import train

FILMED = WiringConfig()
"""The paper's main model. Only its first seed is filmed."""


def run_study(config: Config, data: Path, out: Path, settings: StudySettings) -> Path:
    """Make each cell that `out/results` lacks, and return that folder.

    Seeds are outermost, so that a study that stops early still holds whole comparisons. Under
    torchrun all ranks train each cell together, and share out its episodes.
    """
    dataset, evaluation = Dataset(data), settings.evaluation()
    tasks = _tasks(dataset, settings)
    if any(WIRINGS[name].oracle_view for name in settings.wirings):
        require_oracle(dataset)
    record = describe_study(config, dataset, tasks, evaluation)
    study = _Study(Path(out), record, dataset, tasks, init_distributed(config.runtime.device))
    with claim_results(study.results, record):
        if study.ranks.is_main:
            OracleRecord(oracle_agreement(dataset)).write(study.results)
    first = config.train.seed
    for seed in range(first, first + settings.seeds):
        for wiring in settings.wirings:
            # One rank decides, whatever a shared file system shows the others.
            if study.ranks.all_reduce_max(study.ranks.is_main and study.has_cell(wiring, seed)):
                continue
            model, training = replace(config.model, wiring=wiring), replace(config.train, seed=seed)
            videos = settings.videos if (WIRINGS[wiring], seed) == (FILMED, first) else 0
            study.make_cell(
                replace(config, model=model, train=training), replace(evaluation, videos=videos)
            )
            _free_memory()
    return study.results


@dataclass(frozen=True)
class _Study:
    out: Path
    record: StudyRecord
    dataset: Dataset
    tasks: Sequence[Task]
    ranks: Ranks

    @property
    def results(self) -> Path:
        return self.out / "results"

    def has_cell(self, wiring: WiringName, seed: int) -> bool:
        """Whether the cell is finished, undamaged and has all the trials."""
        path, protocol = cell_file(self.results, wiring, seed), self.record.evaluation
        if not path.exists():
            return False
        try:
            cell = read_cell(path, protocol)
        except AffordwireError:
            print(f"{path} is damaged, and will be made again.", flush=True)
            return False
        require_same_scenes(path, cell, protocol)
        return cell.trials >= protocol.trials

    def make_cell(self, config: Config, evaluation: EvalSettings) -> None:
        wiring, seed = config.model.wiring, config.train.seed
        folder = self.out / "runs" / f"{wiring}-seed{seed}"
        if self.ranks.is_main:
            print(f"{wiring}, seed {seed}", flush=True)
        policy = self._train(config, folder / "run")
        arms = {str(wiring): (folder / "eval", evaluation)}
        if wiring in paper.BRIDGED:
            zeroed = replace(evaluation, zero_bridge=True, videos=0)
            arms[paper.zeroed(wiring)] = folder / "eval-zeroed", zeroed
        for place, settings in arms.values():
            if self.ranks.is_main:
                set_aside_if_stale(place, self.record, policy.fingerprint)
            self.ranks.barrier()
            evaluate(policy, place, settings, tasks=self.tasks)
        if not self.ranks.is_main:
            return
        media = media_folder(self.results, wiring, seed)
        shutil.rmtree(media, ignore_errors=True)  # They may be of a run that has been deleted.
        if evaluation.videos:
            shutil.copytree(folder / "eval" / "videos", media / "videos")
        pictures = media if evaluation.videos else None
        cell = Cell(
            wiring,
            seed,
            policy.parameter_count,
            {arm: summarise_evaluation(place) for arm, (place, _) in arms.items()},
            read_curves(folder / "run"),
            self._probe(policy, config, pictures) if policy.has_head else None,
        )
        # Until there is a cell, another command may have taken the folder with other settings.
        with claim_results(self.results, self.record):
            cell.write(self.results)

    def _train(self, config: Config, run: Path) -> TrainedPolicy:
        runtime, check = config.runtime, None
        if runtime.rollout_every:
            check = closed_loop_check(self.dataset, runtime.rollout_trials)
        weights = train(config, self.dataset.root, run, check=check)
        _free_memory()
        return affordwire.load(weights, str(self.ranks.device), runtime.precision)

    def _probe(
        self, policy: TrainedPolicy, config: Config, pictures: Path | None
    ) -> InstructionSwaps | None:
        scenes = {task.name: scene_of(task) for task in [*trained_tasks(self.dataset), *self.tasks]}
        held_out = held_out_episodes(self.dataset, config.train.held_out)
        return instruction_probe(policy, self.dataset, held_out, scenes, pictures)


def _tasks(dataset: Dataset, settings: StudySettings) -> list[Task]:
    if settings.suite:
        tasks = find_tasks(settings.suite, settings.tasks, settings.modules)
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
