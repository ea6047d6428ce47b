"""Describing the study that a command asks for, and keeping other studies' cells out of it."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from affordwire.data.dataset import Dataset
from affordwire.errors import AffordwireError
from affordwire.evaluation.episodes import describe_tasks
from affordwire.evaluation.protocol import PROTOCOL, conflicts, read_protocol
from affordwire.files import require_same, write_json
from affordwire.model.config import WIRINGS, ModelConfig
from affordwire.model.sources import portable_name
from affordwire.sim.episode import Task
from affordwire.sim.installation import assets_fingerprint, simulator_versions
from affordwire.study.cells import read_cell
from affordwire.study.record import STUDY, StudyProtocol, StudyRecord, cell_files, read_record
from affordwire.study.settings import StudySettings
from affordwire.suites.variations import find_variations
from affordwire.training.config import Config, TrainConfig
from affordwire.training.record import hash_backbone
from affordwire.workers import call_in_worker


def describe_study(
    config: Config, dataset: Dataset, tasks: Sequence[Task], settings: StudySettings
) -> StudyRecord:
    evaluation = settings.evaluation()
    model, training = _shared_settings(config.model, config.train)
    data = asdict(dataset.settings)
    data |= {"demos": len(dataset.episodes), "fingerprint": dataset.fingerprint}
    protocol = StudyProtocol(
        evaluation.trials,
        evaluation.seed,
        evaluation.draft,
        evaluation.fresh_scenes,
        evaluation.max_steps,
        simulator_versions(),
        describe_tasks(tasks, evaluation.trials, evaluation.fresh_scenes),
        machine_renderer(),
        assets_fingerprint(),
        {one.name: one.level for one in find_variations(settings.vary, settings.vary_level)},
        settings.scenes_by_seed,
    )
    return StudyRecord(model, training, data, protocol, hash_backbone(config.model.backbone))


@contextmanager
def claim_results(results: Path, wanted: StudyRecord) -> Iterator[None]:
    """Lock the folder and record these settings, unless it has cells that were made with others."""
    results.mkdir(parents=True, exist_ok=True)
    with FileLock(results / f".{STUDY}.lock"):
        if cell_files(results):
            require_same(results, asdict(_extended(read_record(results), wanted)), asdict(wanted))
        elif (results / STUDY).exists():
            read_record(results)  # Someone else's file of this name is not overwritten.
        write_json(results / STUDY, asdict(wanted))
        yield


def require_present_head(results: Path, study: StudyRecord) -> None:
    """Refuse to add a head beside those of format 1, whose feature r read only two layers."""
    for path in cell_files(results):
        try:
            cell = read_cell(path, study.evaluation)
        except AffordwireError:
            continue  # It will be made again.
        if cell.format_version == 1 and WIRINGS[cell.wiring].head:
            raise AffordwireError(
                f"{path} has an earlier head, which new cells would not have. Choose another --out."
            )


def set_aside_if_stale(
    evaluation: Path, study: StudyRecord, seed: int, fingerprint: str | None
) -> None:
    """Rename a cell's evaluation if it is of other weights, or of settings since corrected."""
    if not (evaluation / PROTOCOL).exists():
        return
    found, shared = read_protocol(evaluation), study.evaluation
    wanted = replace(
        study.protocol(shared.trials),
        policy=replace(found.policy, fingerprint=fingerprint),
        seed=seed,
        execute=found.execute,
        zero_bridge=found.zero_bridge,
    )
    if conflicts(found, wanted) or found.renderer not in (None, shared.renderer):
        aside = tempfile.mkdtemp(prefix=f"{evaluation.name}-old-", dir=evaluation.parent)
        evaluation.rename(aside)
        print(f"{evaluation} was made with other weights or settings. It is now {aside}.")


@cache
def machine_renderer() -> str:
    """Asked of a worker, as in evaluation, so that the trainer opens no graphics context."""

    def describe() -> str:
        from affordwire.sim.cameras import describe_renderer

        return describe_renderer()

    return call_in_worker(describe)


def _extended(found: StudyRecord, wanted: StudyRecord) -> StudyRecord:
    """The record with more trials, and with whatever its format did not yet hold."""
    model, training = _shared_settings(ModelConfig(), TrainConfig())
    evaluation = replace(
        found.evaluation,
        trials=max(found.evaluation.trials, wanted.evaluation.trials),
        renderer=found.evaluation.renderer or wanted.evaluation.renderer,
        assets=found.evaluation.assets or wanted.evaluation.assets,
    )
    return StudyRecord(
        model | found.model,
        training | found.train,
        found.data,
        evaluation,
        found.backbone_digest or wanted.backbone_digest,
    )


def _shared_settings(
    model: ModelConfig, training: TrainConfig
) -> tuple[dict[str, Any], dict[str, Any]]:
    of_model, of_training = asdict(model), asdict(training)
    del of_model["wiring"], of_training["seed"]
    return of_model | {"backbone": portable_name(model.backbone)}, of_training
