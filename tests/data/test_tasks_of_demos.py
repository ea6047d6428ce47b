"""Demos whose task or scene is not quite stock's: each gets its right task, oracle and pixels."""

import json
import os
import re
import shutil
import xml.etree.ElementTree as ET

import h5py
import mujoco
import numpy as np
import pytest
from PIL import Image

from affordwire.conventions import Rendering
from affordwire.data.dataset import DatasetSettings
from affordwire.data.demos import list_demos, read_demo
from affordwire.data.prepare import prepare
from affordwire.errors import AffordwireError
from affordwire.sim.environment import Environment
from affordwire.sim.installation import find_asset
from affordwire.sim.newer_xml import downgrade
from affordwire.suites.tasks import find_tasks, stock_tasks

SETTINGS = DatasetSettings(Rendering(16), jpeg_quality=None, frame_stride=8, per_task=1)
OWN_CLASS = """
from libero.libero.envs.base_object import register_object
from libero.libero.envs.objects.google_scanned_objects import Plate

@register_object
class DemoSaucer(Plate):
    pass
"""


def recorded_with(bddl, instruction=None, scene=str):
    def change(data):
        data.attrs["bddl_file_name"] = bddl
        if instruction is not None:
            data.attrs["problem_info"] = json.dumps({"language_instruction": instruction})
        for demo in data.values():
            demo.attrs["model_file"] = scene(demo.attrs["model_file"])

    return change


@pytest.mark.parametrize("instruction", ["Put the bowl on the plate", ""])
def test_a_file_named_for_a_stock_task_is_that_task(short_file, edited, instruction):
    (file,) = list_demos([edited(short_file, recorded_with("/old/name.bddl", instruction))])
    assert file.task == find_tasks(["libero_goal"], [8])[0]


def test_its_instruction_comes_from_its_name_and_not_from_the_bddl_text(short_file, edited):
    task = find_tasks(["libero_spatial"], [2])[0]
    words = re.search(r":language ([^)]+)", task.bddl.read_text())[1]
    assert words.lower() != task.instruction
    path = edited(short_file, recorded_with("lost.bddl", words), f"{task.name}_demo.hdf5")
    assert list_demos([path])[0].task == task


def test_a_stock_name_over_another_instruction_is_refused(short_file, edited):
    change = recorded_with("lost.bddl", "hide the bowl")
    with pytest.raises(AffordwireError, match=r"named for LIBERO's task.*Put lost\.bddl beside it"):
        list_demos([edited(short_file, change)])
    (file,) = list_demos([edited(short_file, change, "mine.hdf5")])
    assert (file.task.name, file.task.instruction) == ("lost", "hide the bowl")


def test_a_changed_stock_task_is_never_taken_for_the_stock_one(short_file, edited):
    stock = find_tasks(["libero_goal"], [8])[0]
    path = edited(short_file, recorded_with(f"/fork/{stock.bddl.name}", "Hide the bowl"))
    with pytest.raises(AffordwireError, match=f"'hide the bowl'. Put {stock.bddl.name} beside it"):
        list_demos([path])
    own = re.sub(r":language [^)]+", ":language Hide the bowl", stock.bddl.read_text())
    path.with_name(stock.bddl.name).write_text(own)
    assert list_demos([path])[0].task.instruction == "hide the bowl"
    shutil.copy(stock.bddl, path.parent)
    assert list_demos([path])[0].task == stock


@pytest.mark.parametrize("bddl", ["put_the_bowl_on_the_plate.bddl", "its_former_name.bddl"])
def test_an_official_file_may_record_an_earlier_wording(short_file, edited, bddl):
    path = edited(short_file, recorded_with(bddl, "put the akita bowl on the plate"))
    with h5py.File(path, "r+") as file:
        file["data"].attrs["tag"] = "libero-v1"
    assert list_demos([path])[0].task == find_tasks(["libero_goal"], [8])[0]


def test_an_instruction_may_be_a_list_of_words(short_file, edited):
    path = edited(short_file, recorded_with("lost.bddl", ["Hide", "it"]), "mine.hdf5")
    assert list_demos([path])[0].task.instruction == "hide it"


def test_two_tasks_of_one_name_are_not_pooled_and_copies_are(short_file, edited, tmp_path, painted):
    bddl = list_demos([short_file])[0].task.bddl.read_text()
    moved = bddl.replace("0.03", "0.04")
    paths = []
    for number, (folder, content) in enumerate({"a": bddl, "b": moved, "c": f"\n{bddl}"}.items()):
        paths.append(edited(short_file, recorded_with("mine.bddl"), f"{folder}/demo.hdf5"))
        paths[-1].with_name("mine.bddl").write_text(content)
        with h5py.File(paths[-1], "r+") as file:
            file["data/demo_0/states"][0, 0] += number
    assert [file.task.suite for file in list_demos(paths)] == ["a", "b", "a"]
    assert [file.task.suite for file in list_demos(paths[::2])] == ["custom", "custom"]
    dataset = prepare(paths, tmp_path / "out", SETTINGS, 1)
    assert [episode.suite for episode in dataset.episodes] == ["a", "b"]


def test_an_own_object_class_needs_its_module_only_for_the_oracle(
    short_file, edited, tmp_path, painted, caplog
):
    def rename(text):
        return text.replace("plate_1", "demo_saucer_1").replace("- plate", "- demo_saucer")

    stock = prepare([short_file], tmp_path / "stock", SETTINGS, 1)
    path = edited(short_file, recorded_with("mine.bddl", scene=rename), "mine.hdf5")
    (tmp_path / "mine.bddl").write_text(rename(list_demos([short_file])[0].task.bddl.read_text()))
    (tmp_path / "saucer.py").write_text(OWN_CLASS)

    without = prepare([path], tmp_path / "own", SETTINGS, 1)
    np.testing.assert_array_equal(without.frames["targets"], stock.frames["targets"])
    assert np.isnan(without.frames["oracle"]).all() and "--modules" in caplog.text
    with pytest.raises(AffordwireError, match="cannot be imported"):
        prepare([path], tmp_path / "own", SETTINGS, 1, modules=["misspelt.py"])
    painted.clear()
    for modules in [str(tmp_path / "saucer.py")], []:
        own = prepare([path], tmp_path / "own", SETTINGS, 1, modules=modules)
        np.testing.assert_allclose(own.frames["oracle"], stock.frames["oracle"], atol=1e-6)
    assert np.isfinite(own.frames["oracle"]).all() and not painted


def test_own_meshes_are_found_beside_the_demo_file(short_file, edited, tmp_path, painted):
    stock = "assets/robots/panda/meshes/link3.stl"
    change = recorded_with("mine.bddl", scene=lambda xml: xml.replace(stock, "meshes/own.stl"))
    path = edited(short_file, change, "R&D/mine.hdf5")
    with pytest.raises(AffordwireError, match=r"needs meshes/own\.stl"):
        prepare([path], tmp_path / "out", SETTINGS, 1)
    (path.parent / "meshes").mkdir()
    shutil.copy(find_asset(stock), path.parent / "meshes/own.stl")
    assert len(prepare([path], tmp_path / "out", SETTINGS, 1)) == 3


def test_a_repainted_texture_beside_the_demo_is_used_and_never_mixed(short_file, tmp_path, painted):
    def plate_texture():
        model = read_demo(*list_demos([short_file]), "demo_0", visuals=True).scene.model
        return model.tex_data[model.texture("plate_1_tex-model").adr[0] :][:3].tolist()

    with h5py.File(short_file) as file:
        recorded = re.search(r'"([^"]*plate/texture.png)', file["data/demo_0"].attrs["model_file"])
    texture = short_file.parent / recorded[1]
    texture.parent.mkdir(parents=True)
    for colour, frames in ((0, 0, 255), 3), ((255, 0, 0), 3), ((255, 0, 0), 0):
        Image.new("RGB", (8, 8), colour).save(texture)
        os.utime(texture, (0, colour[0]))  # MuJoCo's cache tells edits apart by whole seconds.
        painted.clear()
        prepare([short_file], tmp_path / "out", SETTINGS, 1)
        assert (len(painted), plate_texture()) == (frames, list(colour))


def test_an_object_under_its_former_name_gets_its_oracle(tmp_path, painted):
    task = next(task for task in stock_tasks() if "SCENE4_pick_up_the_salad_dress" in task.name)
    environment = Environment(task, visuals=False)
    environment.sample_scene(np.random.RandomState(0))
    state = np.concatenate([[0], environment.data.qpos, environment.data.qvel])
    xml = environment.xml.replace('"new_salad_dressing_1', '"salad_dressing_1')
    assert xml != environment.xml
    with h5py.File(path := tmp_path / f"{task.name}_demo.hdf5", "w") as file:
        file["data/demo_0/states"], file["data/demo_0/actions"] = [state], np.ones((1, 7))
        file["data/demo_0"].attrs["model_file"] = xml
    dataset = prepare([path], tmp_path / "out", SETTINGS, 1)
    demo = read_demo(*list_demos([path]), "demo_0")
    demo.scene.restore(state)
    foot = demo.scene.data.body("new_salad_dressing_1_main").xpos
    upward = [demo.scene.project(foot + np.array([0, 0, z]))[0] for z in np.arange(0, 0.2, 0.002)]
    assert np.linalg.norm(upward - dataset.frames["oracle"][0], axis=1).min() < 0.01


def test_a_scene_from_a_newer_mujoco_is_the_same_model(short_file, edited):
    def as_newer(xml):
        for old, new in [
            ("<texture ", '<texture colorspace="sRGB" '),
            ('directional="false"', 'type="spot" intensity="0" range="10"'),
            ("<camera ", '<camera projection="perspective" output="rgb" '),
            ("<motor ", '<motor nsample="0" '),
            ("<option ", '<option sleep_tolerance="1e-4" '),
        ]:
            assert old in xml
            xml = xml.replace(old, new)
        return xml

    def compiled(path):
        model = read_demo(*list_demos([path]), "demo_0", visuals=True).scene.model
        arrays = model.tex_data, model.light_directional, model.cam_orthographic, model.geom_pos
        return [hash(array.tobytes()) for array in arrays]

    bddl = "put_the_bowl_on_the_plate.bddl"
    assert compiled(edited(short_file, recorded_with(bddl, scene=as_newer))) == compiled(short_file)


def test_newer_spellings_keep_their_meaning_and_unknown_geometry_is_not_dropped():
    def build(body):
        root = ET.fromstring(f"<mujoco><worldbody>{body}</worldbody></mujoco>")
        downgrade(root)
        return mujoco.MjModel.from_xml_string(ET.tostring(root, encoding="unicode"))

    model = build('<light type="directional"/><camera projection="orthographic"/><body sleep="x"/>')
    assert model.light_directional[0] and model.cam_orthographic[0]
    with pytest.raises(ValueError, match="stretch"):
        build('<geom size="1" stretch="2"/>')


def test_demos_from_two_machines_share_one_compiled_scene(short_file):
    with h5py.File(short_file, "r+") as file:
        attributes = file["data/demo_1"].attrs
        attributes["model_file"] = attributes["model_file"].replace('"assets/', '"/Users/a/assets/')
    (file,) = list_demos([short_file])
    first = read_demo(file, "demo_0").scene
    stove = first.model.body("flat_stove_1_main").pos.copy()
    assert read_demo(file, "demo_1").scene is first
    assert (first.model.body("flat_stove_1_main").pos != stove).any()


def test_a_name_that_the_scene_contradicts_is_refused(short_file, edited, tmp_path):
    name = "pick_up_the_milk_and_place_it_in_the_basket_demo.hdf5"
    path = edited(short_file, lambda data: data.attrs.clear(), name)
    with pytest.raises(AffordwireError, match="its scene has no milk_1"):
        prepare([path], tmp_path / "out", SETTINGS, 1)
