"""A dataset's folder: whose it is, and how all of its frames are made (`prepare.json`)."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from filelock import FileLock

from affordwire.data.dataset import TABLES
from affordwire.data.episodes import UNKNOWN, read_table
from affordwire.data.manifest import (
    FORMAT_VERSION,
    MANIFEST,
    DatasetSettings,
    LaterFormat,
    read_manifest,
    read_record,
)
from affordwire.errors import AffordwireError
from affordwire.files import require_same, validate, write_json
from affordwire.sim.installation import simulator_versions

RECIPE = "prepare.json"


@dataclass(frozen=True)
class Recipe:
    """All that decides an episode's frames. Format 1 has no `renderer` and no `assets`."""

    settings: DatasetSettings
    simulator: dict[str, str]
    renderer: str | None = None
    assets: str | None = None


def read_recipe(root: Path, settings: DatasetSettings) -> Recipe | None:
    """How the folder's episodes were made. None if it has no finished episode.

    If `prepare.json` is lost, the manifest tells, or else an episode made with `settings`.

    Raises:
        AffordwireError: If `prepare` would overwrite files that it did not write.
    """
    if root.exists() and not root.is_dir():
        raise AffordwireError(f"{root} is a file. Choose a folder for --out.")
    for read in _from_recipe_file, _from_manifest, partial(_from_an_episode, settings):
        try:
            recipe = read(root)
        except LaterFormat:
            raise
        except (AffordwireError, FileNotFoundError, IsADirectoryError):
            continue
        if recipe:
            return _for_any_demos(recipe) if finished_keys(root) else None
    ours = [root / name for name in (RECIPE, MANIFEST, *TABLES)]
    if taken := next(filter(Path.exists, [*ours, *root.glob("episodes/*")]), None):
        raise AffordwireError(
            f"{root} holds {taken.relative_to(root)}, but no readable {RECIPE} of affordwire's, so "
            "its files may be someone else's. Choose another --out."
        )
    return None


def finished_keys(root: Path) -> set[str]:
    return {path.stem for path in root.glob("episodes/*.npz")}


def require_settings(root: Path, found: Recipe, settings: DatasetSettings) -> None:
    require_same(root, asdict(found.settings), asdict(replace(settings, per_task=None)))


def claim(root: Path, recipe: Recipe, discarded: Collection[str] = ()) -> None:
    """Record the recipe, unless the folder has episodes, beside `discarded`, made with another."""
    wanted = asdict(_for_any_demos(recipe))
    content = {"format_version": FORMAT_VERSION} | wanted
    with suppress(AffordwireError, FileNotFoundError):
        if read_record(root / RECIPE) == content:
            return
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / f".{RECIPE}.lock"):
        found = read_recipe(root, recipe.settings)
        if found and finished_keys(root).difference(discarded):
            require_same(root, asdict(found), wanted)
        write_json(root / RECIPE, content)


def _for_any_demos(recipe: Recipe) -> Recipe:
    return replace(recipe, settings=replace(recipe.settings, per_task=None))


def _from_recipe_file(root: Path) -> Recipe:
    content = read_record(root / RECIPE)
    for key in "format_version", "demos":  # Format 1 has only the second.
        content.pop(key, None)
    return validate(Recipe, content, root / RECIPE)


def _from_manifest(root: Path) -> Recipe:
    manifest = read_manifest(root)
    return Recipe(manifest.settings, manifest.simulator, manifest.renderer, manifest.assets)


def _from_an_episode(settings: DatasetSettings, root: Path) -> Recipe | None:
    """A table's checksum covers its settings, so one that can be read was made with these."""
    for key in finished_keys(root):
        with suppress(AffordwireError):
            origin = read_table(root, settings, key).origin
            if origin != UNKNOWN:
                return Recipe(settings, simulator_versions(), origin.renderer, origin.assets)
    return None
