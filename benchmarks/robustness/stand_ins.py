"""An assets/ folder for a copy of LIBERO-plus that has none: stock's files, and stand-ins."""

import os
import shutil
import xml.etree.ElementTree as ET

from affordwire.sim.installation import assets_folder

SCENES = {
    "libero_tabletop_manipulation": "libero_tabletop_base_style.xml",
    "libero_floor_manipulation": "libero_floor_base_style.xml",
    "libero_kitchen_tabletop_manipulation": "libero_kitchen_tabletop_base_style.xml",
    "libero_living_room_tabletop_manipulation": "libero_living_room_tabletop_base_style.xml",
    "libero_study_tabletop_manipulation": "libero_study_base_style.xml",
}
BOX = """<mujoco><worldbody><body name="object">
  <geom type="box" size=".02 .02 .02" rgba="1 0 1 1" group="1" contype="0" conaffinity="0"/>
  <geom type="box" size=".02 .02 .02" group="0"/>
  <site name="bottom_site" pos="0 0 -.02" rgba="0 0 0 0"/>
  <site name="top_site" pos="0 0 .02" rgba="0 0 0 0"/>
  <site name="horizontal_radius_site" pos=".02 .02 0" rgba="0 0 0 0"/>
</body></worldbody></mujoco>"""


def write_stand_ins(root, tasks):
    """An added object becomes a box, a room gets red lamps, and an image is one of stock's."""
    assets = root / "assets"
    if not assets.exists():
        shutil.copytree(assets_folder(), assets, copy_function=os.symlink)
    for task in tasks:
        for _, model in task.models:
            _write(model, BOX)
        if task.room and task.room.scene.is_relative_to(assets.resolve()):
            _write(task.room.scene, _red_room(task.room.problem, assets.resolve()))
        for image in (task.room.floor, task.room.wall) if task.room else ():
            if not (path := assets / "textures" / image).exists():
                path.symlink_to(assets_folder() / "textures/rustic_floor.png")


def _red_room(problem, assets):
    scene = ET.parse(assets / "scenes" / SCENES[problem]).getroot()
    for asset in scene.iterfind("asset/*[@file]"):
        asset.set("file", str(assets / "scenes" / asset.get("file")))
    for light in scene.iter("light"):
        light.set("diffuse", "0.9 0.3 0.3")
    return ET.tostring(scene, encoding="unicode")


def _write(path, text):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
