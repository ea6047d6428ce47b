"""The scene that a demo was recorded in, rebuilt from its XML without importing LIBERO."""

import os
import re
import xml.etree.ElementTree as ET
from collections.abc import Iterable
from copy import deepcopy
from functools import cache
from html import unescape
from pathlib import Path

import numpy as np

from affordwire.errors import AffordwireError
from affordwire.sim.compiler import compile_model
from affordwire.sim.installation import (
    assets_folder,
    find_asset,
    package_folder,
    simulator_versions,
)
from affordwire.sim.newer_xml import downgrade
from affordwire.sim.robot import CAMERAS, GRIP_SITE, HAND_BODY
from affordwire.sim.scene import OBJECT_SUFFIX, Scene

MAX_XML_BYTES = 16 << 20
ASSETS = "asset/*[@file]"
ASSET_PATH = r"""file\s*=\s*(["'])(.*?)\1"""

_last_built: dict[bool, tuple[list, Scene]] = {}
"""The latest scene with visuals and the latest without, each with a description of its XML."""


def restore_scene(xml: str, visuals: bool, folder: Path = Path()) -> Scene:
    """The scene, with its fixtures in place. It is shared, and valid until the next call.

    The demos of a task differ only in where their fixtures stand and in their machine's paths, so
    one compiled model serves them all.

    Args:
        xml: The scene as a demo stores it.
        visuals: Whether it will be drawn. If not, only the meshes that collide are loaded.
        folder: The demo file's folder, where assets that LIBERO lacks are looked for.

    Raises:
        AffordwireError: If the XML is damaged, needs an absent file, or has another robot.
    """
    root = _parse(xml, folder)
    poses = _take_poses(root)
    elements = [(element.tag, element.attrib, len(element)) for element in root.iter()]
    own = _own(asset.attrib["file"] for asset in root.iterfind(ASSETS))
    description = [elements, [path.stat().st_mtime_ns for path in own]]
    if visuals in _last_built and _last_built[visuals][0] != description:
        del _last_built[visuals]
    if visuals not in _last_built:
        _last_built[visuals] = description, _compile(deepcopy(root), visuals)
    _, scene = _last_built[visuals]
    for name, (position, rotation) in poses.items():
        body = scene.model.body(name)
        body.pos, body.quat = position, rotation / np.linalg.norm(rotation)
    return scene


def require_assets(xml: str, folder: Path) -> None:
    """Raise unless each mesh and texture of a scene is at hand, without loading them."""
    for path in _locate_all(xml, folder):
        find_asset(path)


def own_assets(xml: str, folder: Path) -> list[Path]:
    """The meshes and textures of a scene that are at hand, and neither LIBERO's nor robosuite's."""
    return _own(_locate_all(xml, folder))


def without_visuals(xml: str) -> str:
    """The same physics, with no textures and a speck for each mesh that is only drawn."""
    root = ET.fromstring(xml)
    _remove_visuals(root)
    return ET.tostring(root, encoding="unicode")


def _remove_visuals(root: ET.Element) -> None:
    for geom in root.iterfind(".//geom[@mesh][@group='1'][@contype='0'][@conaffinity='0']"):
        del geom.attrib["mesh"]
        geom.attrib.update(type="sphere", size="0.001")
    for element in root.iterfind(".//*[@material]"):
        del element.attrib["material"]
    used = {geom.get("mesh") for geom in root.iterfind(".//geom[@mesh]")}
    for assets in root.iterfind("asset"):
        meshes = [mesh for mesh in assets.iterfind("mesh") if mesh.get("name") in used]
        assets[:] = meshes + assets.findall("hfield")


def _take_poses(root: ET.Element) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Remove from the XML what changes from demo to demo, and return the objects' poses."""
    poses = {}
    for body in root.iterfind("worldbody/body[@name]"):
        name = body.attrib["name"]
        if name.endswith(OBJECT_SUFFIX) and body.attrib.keys() <= {"name", "pos", "quat"}:
            try:
                position = np.array(body.attrib.pop("pos", "0 0 0").split(), float).reshape(3)
                rotation = np.array(body.attrib.pop("quat", "1 0 0 0").split(), float).reshape(4)
            except ValueError as error:
                raise AffordwireError(f"its scene is damaged at {name} ({error}).") from error
            poses[name] = position, rotation
    return poses


def _parse(xml: str, folder: Path) -> ET.Element:
    """The scene's tree, with this machine's path for each asset that it has."""
    if len(xml) > MAX_XML_BYTES:
        raise AffordwireError("its scene is over the limit of 16 MiB of XML.")
    try:
        root = ET.fromstring(xml)
    except (ET.ParseError, ValueError) as error:
        raise AffordwireError(f"its scene is damaged ({error}). Restore the file.") from error
    for asset in root.iterfind(ASSETS):
        asset.set("file", _locate(asset.attrib["file"], folder))
    return root


def _own(located: Iterable[str]) -> list[Path]:
    own = (Path(path) for path in located if not path.startswith(_packaged()))
    return [path for path in own if path.is_file()]


@cache
def _packaged() -> tuple[str, ...]:
    return tuple(f"{root}{os.sep}" for root in (assets_folder(), package_folder("robosuite")))


def _locate_all(xml: str, folder: Path) -> list[str]:
    found = re.findall(ASSET_PATH, xml)
    return [_locate(unescape(recorded), folder) for _, recorded in found]


def _locate(recorded: str, folder: Path) -> str:
    """This machine's path for an asset, if it has one. A file beside the demo comes first."""
    beside = f"{folder}{os.sep}{recorded}"
    if not recorded.startswith(os.sep) and os.path.isfile(beside):  # noqa: PTH113 (speed)
        return str(Path(beside).absolute())
    try:
        return str(find_asset(recorded))
    except AffordwireError:
        return recorded


def _require_files(root: ET.Element) -> None:
    for asset in root.iterfind(ASSETS):
        find_asset(asset.attrib["file"])


def _compile(root: ET.Element, visuals: bool) -> Scene:
    simulator_versions()
    names = {element.get("name") for element in root.iter()}
    if missing := [name for name in (*CAMERAS, GRIP_SITE, HAND_BODY) if name not in names]:
        raise AffordwireError(f"its scene has no {missing[0]}. Only LIBERO's Panda is supported.")
    downgrade(root)
    if not visuals:
        _remove_visuals(root)
    _require_files(root)
    try:
        return Scene(compile_model(ET.tostring(root, encoding="unicode")))
    except (ValueError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise AffordwireError(f"MuJoCo cannot build its scene ({cause}).") from error
