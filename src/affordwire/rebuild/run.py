"""Rebuilding from start to finish. Calling it again resumes."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from affordwire.data.dataset import Dataset
from affordwire.evaluation.run import evaluate
from affordwire.files import claim, read_json, require_unused, write_json
from affordwire.model.export import export_weights
from affordwire.pretraining.run import pretrain
from affordwire.rebuild.card import Totals, model_card
from affordwire.rebuild.recipe import LAYOUT, ROUNDS, Rebuild
from affordwire.rebuild.rounds import BACKBONE, PRESET, WEIGHTS, Stages
from affordwire.suites.tasks import find_tasks

COSTS, RECORD = "costs.json", "rebuild.json"


def rebuild(settings: Rebuild, announce: Callable[[str], None] = print) -> Path:
    """Run each stage that is not yet done, and return the weights."""
    out, protocol = settings.out, settings.protocol
    find_tasks(settings.suite, settings.tasks)  # A mistyped name must not claim the folder.
    require_unused(out / RECORD)
    claim(out / RECORD, {name: vars(settings)[name] for name in ("scale", "suite", "tasks")})

    @contextmanager
    def stage(name: str, detail: str = "") -> Iterator[None]:
        """Add the CPU seconds of this process and its workers to the stage's total."""
        announce(f"{name.capitalize()}{detail}")
        before = sum(os.times()[:4])
        try:
            yield
        finally:
            spent = read_json(out / COSTS) if (out / COSTS).exists() else {}
            spent[name] = spent.get(name, 0) + sum(os.times()[:4]) - before
            write_json(out / COSTS, spent)

    with stage("pretraining"):
        pretrain(settings.pretraining, out / BACKBONE, settings.workers)
    rounds = [Stages(settings, number + 1) for number in range(len(ROUNDS))]
    for one in rounds:
        work = {"recording": one.record, "rendering": one.render, "training": one.train}
        for name, function in work.items():
            with stage(name, f", round {one.number} of {len(rounds)}"):
                function()
    weights = rounds[-1].folder / WEIGHTS
    with stage("evaluation"):
        usual = evaluate(weights, out / "eval", protocol)
        moved = replace(protocol, vary=LAYOUT, trials=math.ceil(settings.trials / 10))
        varied = evaluate(weights, out / "eval-layout", moved)
    card = model_card(_totals(settings, rounds), usual, varied)
    export_weights(weights, out / WEIGHTS, card)
    announce(card)
    return out / WEIGHTS


def _totals(settings: Rebuild, rounds: list[Stages]) -> Totals:
    datasets = [Dataset(one.folder / "dataset") for one in rounds]
    costs = read_json(settings.out / COSTS)
    return Totals(
        posed_scenes=settings.pretraining.frames,
        rounds=len(rounds),
        demos=sum(len(dataset.episodes) for dataset in datasets),
        frames=sum(map(len, datasets)),
        samples=PRESET.train.batch_size * sum(settings.scaled(one.steps) for one in ROUNDS),
        evaluating_hours=costs.pop("evaluation") / 3600,
        building_hours=sum(costs.values()) / 3600,
    )
