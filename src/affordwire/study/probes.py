"""Measurements on the demos: how good the oracle is, and whether the head uses language."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from affordwire.data.dataset import Dataset
from affordwire.files import atomic
from affordwire.interface import Actor, Observation
from affordwire.model.heatmap import peaks
from affordwire.overlay import overlay
from affordwire.sim.episode import Task
from affordwire.sim.problem import read_problem
from affordwire.study.cells import InstructionSwaps, instruction_picture
from affordwire.study.results import APART, NEAR, Agreement

MAX_PICTURES = 10


def oracle_agreement(dataset: Dataset) -> list[Agreement]:
    """How far the causal oracle is from the offline label in the third-person view.

    There is a row for each task, then one for all. An oracle without a point counts as far off.
    """
    labels = dataset.frames["targets"][:, 0]
    distances = np.nan_to_num(np.linalg.norm(dataset.frames["oracle"] - labels, axis=-1), nan=1.0)
    names = np.array([f"{episode.suite}: {episode.instruction}" for episode in dataset.episodes])
    tasks, of_episode = np.unique(names, return_inverse=True)
    of_frame, labelled = of_episode[dataset.frames["episode"]], np.isfinite(labels).all(axis=-1)
    groups = {str(task): labelled & (of_frame == number) for number, task in enumerate(tasks)}
    return [
        Agreement(
            task,
            frames=int(chosen.sum()),
            median_pixels=float(np.median(distances[chosen])) * dataset.settings.rendering.size,
            near=float(np.mean(distances[chosen] <= NEAR)),
            not_apart=float(np.mean(distances[chosen] <= APART)),
        )
        for task, chosen in (groups | {"all": labelled}).items()
        if chosen.any()
    ]


def scene_of(task: Task) -> str:
    """What the task's file puts where. Tasks that share this differ only in their goal."""
    problem = read_problem(task.bddl)
    return repr((problem.fixtures, problem.objects, problem.init))


def instruction_probe(
    policy: Actor,
    dataset: Dataset,
    held_out: Sequence[int],
    scenes: Mapping[str, str],
    pictures: Path | None = None,
) -> InstructionSwaps | None:
    """Show each held-out demo's first frame under every instruction of its scene.

    `scenes` gives each task's scene. Where the other instruction names another target, the peak
    should move, and end nearer to where that task's demos first go. Where it names the same one,
    the peak should stay.
    """
    firsts = np.searchsorted(dataset.frames["episode"], range(len(dataset.episodes)))
    usual = _first_targets(dataset, firsts)
    instructions = {episode.task: episode.instruction for episode in dataset.episodes}
    shifts: dict[bool, list[float]] = {True: [], False: []}
    followed, shown = [], list[str]()
    for number in held_out:
        own, sample = dataset.episodes[number].task, firsts[number]
        rivals = [task for task in usual if own in scenes and scenes.get(task) == scenes[own]]
        if own not in usual or len(rivals) < 2:
            continue
        images, state = dataset.images([sample])[0], dataset.frames["state"][sample]
        seen = [Observation(images, instructions[task], state) for task in rivals]
        heatmaps = np.array([policy.act_batch([one], True)[0].heatmaps for one in seen])[:, 0]
        points = dict(zip(rivals, peaks(heatmaps).numpy(), strict=True))
        for task in set(rivals) - {own}:
            differs = _distance(usual[task], usual[own]) > APART
            shifts[differs].append(_distance(points[task], points[own]))
            if differs:
                nearest = min(own, task, key=lambda one: _distance(points[task], usual[one]))
                followed.append(nearest == task)
        if pictures and not shown:
            shown = [one.instruction for one in seen[:MAX_PICTURES]]
            for index, heatmap in enumerate(heatmaps[:MAX_PICTURES]):
                with atomic(instruction_picture(pictures, index)) as scratch:
                    overlay(images[:1], heatmap[None]).save(scratch, quality=85)
    if not followed:
        return None
    size = dataset.settings.rendering.size
    return InstructionSwaps(
        swaps=len(followed),
        followed=float(np.mean(followed)),
        moved_pixels=size * float(np.median(shifts[True])),
        control_pixels=size * float(np.median(shifts[False])) if shifts[False] else None,
        pictured=shown,
    )


def _first_targets(dataset: Dataset, firsts: np.ndarray) -> dict[str, np.ndarray]:
    """Where each task's demos usually go first, in the third-person view."""
    targets: dict[str, list[np.ndarray]] = {}
    for episode, point in zip(dataset.episodes, dataset.frames["targets"][firsts, 0], strict=True):
        if np.isfinite(point).all():
            targets.setdefault(episode.task, []).append(point)
    return {task: np.median(points, axis=0) for task, points in targets.items()}


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.linalg.norm(first - second))
