"""Training and evaluating the grid of variants under one budget. Calling it again resumes."""

import gc
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

import affordwire
from affordwire.data.dataset import Dataset
from affordwire.errors import AffordwireError
from affordwire.evaluation.records import FORMAT_VERSION
from affordwire.evaluation.run import describe_scenes, evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.files import claim, write_json
from affordwire.model.config import WIRINGS
from affordwire.model.policy import TrainedPolicy
from affordwire.reporting.report import write_report
from affordwire.sim.episode import Task
from affordwire.study.paper import ACTIVE, LAZY, zeroed
from affordwire.study.probes import instruction_probe, oracle_agreement, scene_of
from affordwire.study.results import Cell, cell_file, compact, media_folder, read_curves
from affordwire.study.settings import StudySettings
from affordwire.suites.tasks import find_tasks, stock_tasks
from affordwire.training.batches import held_out_episodes, require_oracle
from affordwire.training.config import Config
from affordwire.training.distributed import Ranks, init_distributed
from affordwire.training.loop import train

FILMED = "res-active"


def run_study(config: Config, data: Path, out: Path, settings: StudySettings) -> Path:
    """Make each cell that `out/results` lacks, and return the report's path.

    Seeds are outermost, so that a study that stops early still holds whole comparisons. Under
    torchrun all ranks train each cell together, and share out its episodes.
    """
    dataset, evaluation = Dataset(data), settings.evaluation()
    tasks = _tasks(dataset, settings)
    if any(WIRINGS[name].oracle_view for name in settings.wirings):
        require_oracle(dataset)
    study = _Study(Path(out), dataset, tasks, init_distributed(config.runtime.device))
    claim(study.results / "study.json", _record(config, dataset, tasks, evaluation))
    if study.ranks.is_main:
        agreement = {"format_version": FORMAT_VERSION, "agreement": oracle_agreement(dataset)}
        write_json(study.results / "oracle.json", agreement)
    first = config.train.seed
    for seed in range(first, first + settings.seeds):
        for wiring in settings.wirings:
            # The ranks must agree, whatever a shared file system shows each of them.
            if study.ranks.all_reduce_max(cell_file(study.results, wiring, seed).exists()):
                continue
            model, training = replace(config.model, wiring=wiring), replace(config.train, seed=seed)
            videos = settings.videos if (wiring, seed) == (FILMED, first) else 0
            study.make_cell(
                replace(config, model=model, train=training), replace(evaluation, videos=videos)
            )
            _release()
    return write_report(study.out) if study.ranks.is_main else study.out / "report.html"


@dataclass(frozen=True)
class _Study:
    out: Path
    dataset: Dataset
    tasks: Sequence[Task]
    ranks: Ranks

    @property
    def results(self) -> Path:
        return self.out / "results"

    def make_cell(self, config: Config, evaluation: EvalSettings) -> None:
        wiring, seed = config.model.wiring, config.train.seed
        folder = self.out / "runs" / f"{wiring}-seed{seed}"
        if self.ranks.is_main:
            print(f"{wiring}, seed {seed}", flush=True)
        weights = train(config, self.dataset.root, folder / "run")
        _release()
        policy = affordwire.load(weights, str(self.ranks.device), config.runtime.precision)
        arms = {str(wiring): ("eval", evaluation)}
        if wiring in LAZY + ACTIVE:
            arms[zeroed(wiring)] = "eval-zeroed", replace(evaluation, zero_bridge=True, videos=0)
        for name, settings in arms.values():
            evaluate(policy, folder / name, settings, tasks=self.tasks)
        self.ranks.barrier()
        if not self.ranks.is_main:
            return
        media = media_folder(self.results, wiring, seed) if evaluation.videos else None
        if media:
            shutil.copytree(folder / "eval" / "videos", media / "videos", dirs_exist_ok=True)
        Cell(
            wiring,
            seed,
            policy.parameter_count,
            {arm: compact(folder / name) for arm, (name, _) in arms.items()},
            read_curves(folder / "run"),
            self._probe(policy, config, media) if policy.has_head else None,
        ).write(self.results)

    def _probe(
        self, policy: TrainedPolicy, config: Config, media: Path | None
    ) -> dict[str, Any] | None:
        known = [*stock_tasks(), *self.tasks]
        scenes = {task.name: scene_of(task) for task in known}
        held_out = held_out_episodes(self.dataset, config.train.held_out)
        return instruction_probe(policy, self.dataset, held_out, scenes, media)


def _tasks(dataset: Dataset, settings: StudySettings) -> list[Task]:
    if settings.suite:
        return find_tasks(settings.suite, settings.tasks)
    trained = {(episode.suite, episode.task) for episode in dataset.episodes}
    if tasks := [task for task in stock_tasks() if (task.suite, task.name) in trained]:
        return tasks
    raise AffordwireError(
        f"{dataset.root} has none of LIBERO's own tasks. Name your BDDL files with --suite."
    )


def _record(
    config: Config, dataset: Dataset, tasks: Sequence[Task], evaluation: EvalSettings
) -> dict[str, Any]:
    """What all cells share. Their wirings and seeds are not among it, so the grid can grow."""
    model, training = asdict(config.model), asdict(config.train)
    del model["wiring"], training["seed"]
    protocol = ("trials", "seed", "draft", "fresh_scenes", "max_steps")
    return {
        "format_version": FORMAT_VERSION,
        "model": model,
        "train": training,
        "data": asdict(dataset.settings)
        | {"demos": len(dataset.episodes), "fingerprint": dataset.fingerprint},
        "evaluation": {name: getattr(evaluation, name) for name in protocol}
        | describe_scenes(tasks, evaluation),
    }


def _release() -> None:
    """Free the last model's memory and compiled code before the next one is built."""
    torch.compiler.reset()
    gc.collect()
    torch.cuda.empty_cache()
