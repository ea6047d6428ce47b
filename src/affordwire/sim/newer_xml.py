"""Reading scene XML that a newer MuJoCo wrote, with the MuJoCo that the benchmark pins."""

import re
import xml.etree.ElementTree as ET
from collections import defaultdict
from functools import cache

import mujoco

GEOMETRY = {"body", "frame", "geom", "joint", "mesh", "site"}
"""Elements whose unknown attributes may move or reshape things. MuJoCo is left to refuse those."""
HARMLESS = {"adhesion", "castshadow", "material", "sleep", "springyield", "surfacevel"}
"""Newer attributes of those elements that change only dynamics, or another renderer's picture."""


def downgrade(root: ET.Element) -> None:
    """Respell what newer versions renamed, and drop what they added, such as `colorspace`.

    Demos are posed and drawn as the benchmark draws them, and never simulated. So the new
    attributes of textures, lights, actuators and the solver change nothing.
    """
    for light in root.iterfind(".//light[@type]"):
        light.set("directional", str(light.get("type") == "directional").lower())
    for camera in root.iterfind(".//camera[@projection]"):
        camera.set("orthographic", str(camera.get("projection") == "orthographic").lower())
    known = _schema()
    for element in root.iter():
        unknown = element.attrib.keys() - known.get(element.tag, element.attrib.keys())
        for name in unknown & HARMLESS if element.tag in GEOMETRY else unknown:
            del element.attrib[name]


@cache
def _schema() -> dict[str, set[str]]:
    """The attributes that this MuJoCo takes for each element."""
    _, *parts = re.split(r"(\w+) \(.\)", mujoco.mj_printSchema(False, False))
    known = defaultdict[str, set[str]](set)
    for tag, attributes in zip(parts[::2], parts[1::2], strict=True):
        known[tag].update(attributes.split())
    return dict(known)
