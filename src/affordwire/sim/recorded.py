"""The scene that a demo was recorded in, rebuilt from its XML without importing LIBERO."""

import html
import re
import xml.etree.ElementTree as ET
from functools import lru_cache
from pathlib import Path

import mujoco
import numpy as np

from affordwire.errors import AffordwireError
from affordwire.sim.installation import find_asset, simulator_versions
from affordwire.sim.newer_xml import downgrade
from affordwire.sim.robot import CAMERAS, GRIP_SITE, HAND_BODY
from affordwire.sim.scene import OBJECT_SUFFIX, Scene

MAX_XML_BYTES = 16 << 20
ASSET = re.compile(r'file="([^"]*)"')


def restore_scene(xml: str, visuals: bool) -> Scene:
    """The scene, with its fixtures in place. It is shared, and valid until the next call.

    The demos of a task differ only in where their fixtures stand, so one compiled model serves
    them all. Without `visuals` it has no meshes or textures to load but those that collide.
    """
    if len(xml) > MAX_XML_BYTES:
        raise AffordwireError("its scene is over the limit of 16 MiB of XML.")
    try:
        root = ET.fromstring(xml)
        poses = _take_poses(root)
    except (ET.ParseError, ValueError) as error:
        raise AffordwireError(f"its scene is damaged ({error}). Restore the file.") from error
    scene = _compile(ET.tostring(root, encoding="unicode"), visuals)
    for name, (position, rotation) in poses.items():
        body = scene.model.body(name)
        body.pos, body.quat = position, rotation / np.linalg.norm(rotation)
    return scene


def require_assets(xml: str) -> None:
    """Raise unless each mesh and texture of a scene is at hand, without loading them."""
    for recorded in set(ASSET.findall(xml)):
        find_asset(html.unescape(recorded))


def with_assets_beside(xml: str, folder: Path) -> str:
    """The scene, with its own meshes and textures found from the folder of its demo file."""
    for recorded in set(ASSET.findall(xml)):
        try:
            find_asset(html.unescape(recorded))
        except AffordwireError:
            if (beside := folder / html.unescape(recorded)).is_file():
                xml = xml.replace(f'"{recorded}"', f'"{html.escape(str(beside.absolute()))}"')
    return xml


def without_visuals(xml: str) -> str:
    """The same physics, with no textures and a speck for each mesh that is only drawn."""
    root = ET.fromstring(xml)
    for geom in root.iterfind(".//geom[@mesh][@group='1'][@contype='0'][@conaffinity='0']"):
        del geom.attrib["mesh"]
        geom.attrib.update(type="sphere", size="0.001")
    for element in root.iterfind(".//*[@material]"):
        del element.attrib["material"]
    used = {geom.get("mesh") for geom in root.iterfind(".//geom[@mesh]")}
    for assets in root.iterfind("asset"):
        meshes = [mesh for mesh in assets.iterfind("mesh") if mesh.get("name") in used]
        assets[:] = meshes + assets.findall("hfield")
    return ET.tostring(root, encoding="unicode")


def _take_poses(root: ET.Element) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Remove from the XML what changes from demo to demo, and return the objects' poses."""
    poses = {}
    for body in root.iterfind("worldbody/body[@name]"):
        name = body.attrib["name"]
        if name.endswith(OBJECT_SUFFIX) and body.attrib.keys() <= {"name", "pos", "quat"}:
            position = np.array(body.attrib.pop("pos", "0 0 0").split(), float).reshape(3)
            rotation = np.array(body.attrib.pop("quat", "1 0 0 0").split(), float).reshape(4)
            poses[name] = position, rotation
    return poses


@lru_cache(maxsize=2)
def _compile(xml: str, visuals: bool) -> Scene:
    simulator_versions()
    root = ET.fromstring(xml if visuals else without_visuals(xml))
    downgrade(root)
    names = {element.get("name") for element in root.iter()}
    if missing := [name for name in (*CAMERAS, GRIP_SITE, HAND_BODY) if name not in names]:
        raise AffordwireError(f"its scene has no {missing[0]}. Only LIBERO's Panda is supported.")
    for asset in root.iterfind("asset/*[@file]"):
        asset.set("file", str(find_asset(asset.attrib["file"])))
    try:
        return Scene(mujoco.MjModel.from_xml_string(ET.tostring(root, encoding="unicode")))
    except ValueError as error:
        cause = " ".join(str(error).split())
        raise AffordwireError(f"MuJoCo cannot build its scene ({cause}).") from error
