"""Recording scripted demos of many tasks, with the attempts spread over worker processes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from affordwire.errors import AffordwireError
from affordwire.files import remove_partials
from affordwire.scripted.attempts import FIRST_SCENE, Demonstrator
from affordwire.scripted.demo_file import FRESH_START
from affordwire.scripted.progress import TaskProgress
from affordwire.scripted.takeover import Takeover
from affordwire.sim.episode import Episode, Task, Variation
from affordwire.suites.libero_plus import refuse_its_tasks
from affordwire.suites.tasks import CUSTOM
from affordwire.suites.variations import for_training
from affordwire.workers import count_workers, spread

DEMOS_PER_WORKER = 8
"""Starting a worker takes about as long as recording this many demos."""


def record_demos(
    tasks: Sequence[Task],
    per_task: int | Mapping[Task, int],
    out: Path,
    seed: int = 0,
    workers: int | None = None,
    variations: Sequence[Variation] = (),
    announce: Callable[[str], None] = print,
    takeover: Takeover | None = None,
) -> list[Path]:
    """Bring `out/<suite>/<task>_demo.hdf5` up to `per_task` demos for each task.

    The demos follow from the task, `seed`, `variations` and `takeover` alone. Those that a file
    holds are kept, also if they are more than `per_task`, and damaged ones are made again.

    Args:
        tasks: What `suites.tasks.find_tasks` returns.
        per_task: Successful demos for each task: one number, or each task's own.
        out: The folder that gets a folder for each suite.
        seed: Decides the scenes and the paths.
        workers: Processes. The default fits the machine and the amount of work.
        variations: What `suites.variations.find_variations` returns.
        announce: Is told what is reused, and what is found damaged.
        takeover: Start each demo after a mistake, or where a policy leaves off.

    Returns:
        Each task's file.

    Raises:
        AffordwireError: Before any work, if a file holds other demos. After the other tasks are
            recorded, if some are beyond the demonstrator. At once, if a file cannot be written.
    """
    refuse_its_tasks(tasks, "demos")
    wanted = per_task if isinstance(per_task, Mapping) else dict.fromkeys(tasks, per_task)
    if min(wanted.values(), default=1) < 1 or seed < 0:
        raise AffordwireError("--per-task must be 1 or more, and --seed 0 or more.")
    paths = [demo_path(out, task) for task in tasks]
    if len(set(paths)) < len(paths):
        raise AffordwireError("two of the BDDL files have the same name. Rename one.")
    start = takeover.describe() if takeover else FRESH_START
    progress = {
        task: TaskProgress(
            Episode(task, FIRST_SCENE, seed, True, for_training(variations)),
            path,
            wanted[task],
            start,
        )
        for task, path in zip(tasks, paths, strict=True)
    }
    for line in _findings(list(progress.values())):
        announce(line)
    for folder in {path.parent for path in paths}:
        remove_partials(folder)
    _record(progress, Demonstrator(takeover), workers)
    if refusals := sorted(one.refusal for one in progress.values() if one.refusal):
        done = f"Recorded {len(tasks) - len(refusals)} of {len(tasks)} tasks in {out}."
        raise AffordwireError("\n".join([done, *refusals]))
    return paths


def demo_path(out: Path, task: Task) -> Path:
    """A task's file. Format 1 put all of a user's tasks under `custom/`, and those stay there."""
    name, earlier = f"{task.name}_demo.hdf5", out / CUSTOM / task.bddl.name
    same_task = (
        not task.stock and earlier.is_file() and earlier.read_bytes() == task.bddl.read_bytes()
    )
    if same_task and earlier.with_name(name).exists():
        return earlier.with_name(name)
    return out / task.suite / name


def _findings(progress: Sequence[TaskProgress]) -> Iterator[str]:
    for one in progress:
        if one.damaged:
            yield f"{one.path} is damaged, and is made again. The old file is kept as *.damaged."
        elif one.count > one.wanted:
            yield f"{one.path} has {one.count} demos, and keeps them all."
    if kept := sum(one.wanted - one.missing for one in progress):
        yield f"Reusing {kept} demos that are already recorded."


def _record(
    progress: dict[Task, TaskProgress], demonstrator: Demonstrator, workers: int | None
) -> None:
    for one in progress.values():
        one.save()
    missing = sum(one.missing for one in progress.values())
    processes = count_workers(workers)
    if workers is None:
        processes = max(1, min(processes, missing // DEMOS_PER_WORKER))
    attempts = spread(demonstrator, _episodes(list(progress.values())), processes)
    bar = tqdm(desc="demos", total=missing, unit="demo", disable=None)
    with bar, closing(attempts):  # type: ignore[type-var]
        while any(one.missing for one in progress.values()):
            attempt = next(attempts)
            one = progress[attempt.episode.task]
            before = one.missing
            one.add(attempt)
            bar.update(before - one.missing)


def _episodes(progress: Sequence[TaskProgress]) -> Iterator[Episode]:
    """The attempts that are surely needed, task by task. Idle workers get those that may be."""
    while unfinished := [one for one in progress if one.missing]:
        needy = (one for one in unfinished if one.underway < one.missing)
        yield next(needy, unfinished[0]).next_episode()
