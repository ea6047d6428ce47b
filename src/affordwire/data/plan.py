"""Finding what a dataset's folder still needs, and how new frames must be drawn to fit in."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import xxhash

from affordwire.data.actions import executed
from affordwire.data.demos import read_demo
from affordwire.data.episodes import EpisodeTable, Origin, read_table
from affordwire.data.folder import Recipe, finished_keys
from affordwire.data.frames import check_frames, decode, encode, frame_file, read_frame
from affordwire.data.maker import EpisodeMaker, Job
from affordwire.data.manifest import DatasetSettings
from affordwire.data.selection import Selected
from affordwire.data.targets import LABEL_VERSION
from affordwire.embodiment import PANDA
from affordwire.errors import AffordwireError
from affordwire.files import differences
from affordwire.sim.cameras import describe_renderer
from affordwire.sim.installation import assets_fingerprint, simulator_versions

PROBES = 3
"""Stored frames that are drawn again, where their renderer was not recorded."""
SAME_PIXELS = 0.25
"""The mean difference, of 255, under which two frames count as one renderer's."""


def whole_table(root: Path, recipe: Recipe | None, episode: Selected) -> EpisodeTable | None:
    """The episode's table, if it and each of its frames are as this recipe made them."""
    if recipe is None:
        return None
    key = episode.info.key
    try:
        table = read_table(root, recipe.settings, key)
        check_frames(frame_file(root, key), table.frames["sizes"], table.checksums)
    except AffordwireError:
        return None
    same_pixels = (table.origin.renderer, table.origin.assets) == (recipe.renderer, recipe.assets)
    # A table of format 1 has no checksum, and may have other no-ops than the executed actions.
    same_steps = np.array_equal(executed(table.actions, PANDA), episode.actions)
    return table if same_pixels and same_steps else None


def job_for(episode: Selected, table: EpisodeTable | None, recipe: Recipe) -> Job | None:
    """What remains to be done for an episode: all of it, its labels, or nothing."""
    task = episode.file.task
    goal = xxhash.xxh3_64_hexdigest(task.bddl.read_bytes()) if task.bddl.is_file() else None
    job = Job(episode, Origin(recipe.renderer, recipe.assets, LABEL_VERSION, goal), table)
    if table is None or table.origin.label_version != LABEL_VERSION:
        return job
    new_goal = goal not in (None, table.origin.goal)
    may_gain_oracle = task.modules and np.isnan(table.frames["oracle"]).all()
    return job if new_goal or may_gain_oracle else None


def recipe_for_rendering(
    root: Path,
    settings: DatasetSettings,
    found: Recipe | None,
    episodes: Sequence[Selected],
    tables: Sequence[EpisodeTable | None],
) -> Recipe:
    """The recipe under which this machine may add frames to the folder.

    Raises:
        AffordwireError: If they would be drawn otherwise than the frames that stay.
    """
    here = Recipe(settings, simulator_versions(), describe_renderer(), assets_fingerprint())
    pairs = list(zip(episodes, tables, strict=True))
    whole = [(episode, table) for episode, table in pairs if table is not None]
    missing = {episode.info.key for episode, table in pairs if table is None}
    if found is None or finished_keys(root) <= missing:
        return here
    if found.renderer is None:
        probes = whole[:: len(whole) // PROBES + 1]
        with closing(EpisodeMaker(root, settings)) as maker:
            alike = probes and all(_drawn_alike(root, settings, maker, *one) for one in probes)
        changes = [] if alike else ["by an earlier affordwire, whose pixels were not matched here"]
    else:
        changes = list(differences(asdict(replace(found, settings=settings)), asdict(here)))
    if changes:
        raise AffordwireError(
            f"{len(missing)} episodes need rendering, but those in {root} were made in another "
            f"way ({'; '.join(changes)}), and a dataset never mixes renderers or assets. To render "
            f"all of them anew, choose another --out, or delete {root / 'episodes'}."
        )
    return found


def _drawn_alike(
    root: Path,
    settings: DatasetSettings,
    maker: EpisodeMaker,
    episode: Selected,
    table: EpisodeTable,
) -> bool:
    """Whether an episode's first frame, drawn here, is the stored one."""
    demo = read_demo(episode.file, episode.info.demo, visuals=True)
    views = maker.render(demo.scene, demo.states[demo.kept[0]])
    drawn = [decode(encode(view, settings), settings) for view in views]
    stored = read_frame(
        frame_file(root, episode.info.key), 0, table.frames["sizes"][0], None, settings
    )
    return abs(np.subtract(drawn, stored, dtype=int)).mean() < SAME_PIXELS
