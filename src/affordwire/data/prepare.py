"""Turning demos into a dataset, one episode at a time, keeping every episode that is done."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from affordwire.data.dataset import Dataset, DatasetSettings, finish
from affordwire.data.demos import list_demos
from affordwire.data.folder import Recipe, claim, read_recipe, require_settings
from affordwire.data.maker import EpisodeMaker, Job
from affordwire.data.plan import job_for, recipe_for_rendering, whole_table
from affordwire.data.problems import Problems
from affordwire.data.selection import check_trainable, select
from affordwire.errors import AffordwireError
from affordwire.files import remove_partials
from affordwire.sim.stock import import_modules
from affordwire.workers import ranks, shard, spread

READING_THREADS = 4


def prepare(
    demos: Sequence[Path],
    out: Path,
    settings: DatasetSettings,
    workers: int | None = None,
    *,
    exclude: Sequence[str] = (),
    modules: Sequence[str] = (),
) -> Dataset:
    """Make `out` the dataset of these demos, rendering only the episodes that it lacks.

    Damaged episodes are made again, and older labels are refreshed without rendering. Episodes
    of other demos stay in the folder, outside the dataset. Under torchrun the ranks share the work.

    Args:
        demos: HDF5 files, or folders of them.
        out: The dataset's folder.
        settings: The size, quality and stride of the frames, and how many demos to use.
        workers: Processes. None chooses by the machine.
        exclude: Files, folders and demos to leave out, as `--exclude` takes them.
        modules: Python modules that register the user's own object classes with LIBERO.

    Raises:
        AffordwireError: If demos are unusable, with all of them named, or if `out` holds someone
            else's files or episodes that were made otherwise.
    """
    out = Path(out)
    if found := read_recipe(out, settings):
        require_settings(out, found, settings)
    if modules:
        import_modules(modules)
    problems = Problems()
    files = list_demos(demos, exclude, modules, problems)
    episodes = select(files, settings.per_task, out, problems)
    with ThreadPoolExecutor(READING_THREADS) as pool:
        tables = list(pool.map(partial(whole_table, out, found), episodes))
    missing = [episode for episode, table in zip(episodes, tables, strict=True) if table is None]
    check_trainable(missing, problems)
    problems.check()
    if not episodes:
        raise AffordwireError("the arm moves in none of these demos. Give others.")

    recipe = found
    if recipe is None or missing:
        recipe = recipe_for_rendering(out, settings, found, episodes, tables)
    claim(out, recipe, discarded={episode.info.key for episode in missing})
    for folder in out, out / "episodes":
        remove_partials(folder)
    jobs = [job_for(*pair, recipe) for pair in zip(episodes, tables, strict=True)]
    _run(out, recipe, jobs, workers)
    return finish(out, settings, [episode.info for episode in episodes], recipe.simulator)


def count_without(dataset: Dataset, points: str) -> int:
    """How many episodes have no point in any frame. `points` is "targets" or "oracle"."""
    frames = dataset.frames
    present = np.isfinite(frames[points]).reshape(len(frames), -1).any(axis=1)
    return len(dataset.episodes) - len(np.unique(frames["episode"][present]))


def _run(out: Path, recipe: Recipe, jobs: list[Job | None], workers: int | None) -> None:
    """Do all the jobs that can be done, and then name the demos of the others."""
    problems = Problems()
    count = sum(job is not None for job in shard(jobs))
    with closing(EpisodeMaker(out, recipe.settings)) as maker:
        done = spread(maker, _waiting(out, recipe, jobs), workers)
        for episode, cause in tqdm(done, "prepare", count, unit="demo", disable=None):
            if cause:
                problems.add(episode.file.path, episode.info.demo, cause)
    problems.check()


def _waiting(out: Path, recipe: Recipe, jobs: list[Job | None]) -> Iterator[Job]:
    """This rank's share of the jobs and then, backwards, what the other ranks have not yet done."""
    share = shard(range(len(jobs)))
    first = min(share, default=0)
    others = range(first - 1, first - 1 - len(jobs) + len(share), -1)
    for number in *share, *others:
        job = jobs[number]
        if job and ranks()[1] > 1:
            job = job_for(job.episode, whole_table(out, recipe, job.episode), recipe)
        if job:
            claim(out, recipe)  # Another process may have taken the folder while it was empty.
            yield job
