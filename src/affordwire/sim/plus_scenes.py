"""Telling stock LIBERO of the rooms and the objects that LIBERO-plus adds."""

import copy
import xml.etree.ElementTree as ET
from pathlib import Path
from typing import Any

import numpy as np

from affordwire.sim.episode import Room, Task
from affordwire.sim.stock import libero_envs

ROTATION = {"x": (-np.pi / 2,) * 2, "y": (-np.pi,) * 2, "z": (np.pi,) * 2}
"""How LIBERO's sampler turns each of the added objects."""


def room_options(room: Room | None) -> dict[str, Any]:
    """The arguments that make one of LIBERO's environments load this room."""
    if room is None:
        return {}
    styles = libero_envs().arenas.style.STYLE_MAPPING
    styles["floor"][room.floor], styles["wall"][room.wall] = room.floor, room.wall
    properties = {"floor_style": room.floor, "wall_style": room.wall}
    return {"scene_xml": str(room.scene), "scene_properties": properties}


def register_models(task: Task) -> None:
    for kind, model in task.models:
        libero_envs().OBJECTS_DICT[kind] = _object_class(kind, model)


def _object_class(kind: str, model: Path) -> type:
    from robosuite.models.objects import MujocoXMLObject

    class Added(MujocoXMLObject):
        def __init__(self, name: str = kind) -> None:
            joints = [{"type": "free", "damping": "0.0005"}]
            super().__init__(str(model), name, joints, "all", duplicate_collision_geoms=False)
            self.category_name = kind
            self.object_properties: dict[str, dict] = {"vis_site_names": {}}
            self.rotation, self.rotation_axis = ROTATION, None

        def _get_object_subtree(self) -> ET.Element:
            """These files may lack the outer body in which robosuite looks for `object`."""
            nested = copy.copy(self)
            nested.worldbody = copy.deepcopy(self.worldbody)
            ET.SubElement(nested.worldbody, "body").extend(self.worldbody)
            return MujocoXMLObject._get_object_subtree(nested)

    return Added
