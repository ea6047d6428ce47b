"""Naming a scene's meshes and textures so that a demo file opens on any machine."""

import re
import shutil
from functools import cache
from html import unescape
from pathlib import Path

import xxhash

from affordwire.files import atomic
from affordwire.sim.installation import assets_folder, find_asset, package_folder

LIBERO, ROBOSUITE, OWN = "libero/libero/assets/", "robosuite/models/assets/", "meshes/"
"""LIBERO's `postprocess_model_xml` looks for the names of the first two packages in a path."""


def portable_xml(xml: str, folder: Path) -> str:
    """The scene with relative paths. Assets of the user's own are copied into `folder`."""

    def relative(match: re.Match[str]) -> str:
        recorded = unescape(match[1])
        if recorded.startswith((LIBERO, ROBOSUITE, OWN)):
            return match[0]
        return f' file="{_packaged_name(recorded) or _copy(Path(recorded), folder)}"'

    # MuJoCo would put robosuite's unused `meshdir` before each relative path.
    return re.sub(r' file="([^"]*)"', relative, re.sub(r' meshdir="[^"]*"', "", xml))


@cache
def _packaged_name(recorded: str) -> str | None:
    """An asset's path in LIBERO's or robosuite's source tree. None for a user's own."""
    found = find_asset(recorded)
    if Path(recorded).is_file() and not found.samefile(recorded):
        return None
    roots = {LIBERO: assets_folder(), ROBOSUITE: package_folder("robosuite") / "models" / "assets"}
    for prefix, root in roots.items():
        if found.is_relative_to(root):
            return prefix + found.relative_to(root).as_posix()
    return None


def _copy(asset: Path, folder: Path) -> str:
    name = OWN + xxhash.xxh3_64_hexdigest(asset.read_bytes()) + asset.suffix
    if not (folder / name).exists():
        with atomic(folder / name) as scratch:
            shutil.copyfile(asset, scratch)
    return name
