"""A score on a user's task belongs to that task as it was, and to a scene that it describes."""

import json
import shutil
from dataclasses import replace

import pytest

from affordwire.errors import AffordwireError
from affordwire.evaluation.episodes import describe_tasks
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.sim.installation import assets_folder
from affordwire.sim.world import World
from affordwire.suites.tasks import find_tasks
from tests.stand_ins import Wanderer
from tests.suites.test_init_states import save_states

DISH = """
from pathlib import Path
from dish_settings import DAMPING
from libero.libero.envs.base_object import register_object
from robosuite.models.objects import MujocoXMLObject

@register_object
class Dish(MujocoXMLObject):
    def __init__(self, name, joints=({"type": "free", "damping": DAMPING},)):
        xml = Path(__file__).with_name("dish") / "plate.xml"
        super().__init__(str(xml), name, list(joints), "all", duplicate_collision_geoms=False)
        self.category_name, self.rotation, self.rotation_axis = "dish", (0, 0), "z"
        self.object_properties = {"vis_site_names": {}}
"""


@pytest.mark.slow
def test_a_digest_follows_an_objects_files_and_not_their_place(write_task, tmp_path):
    (stock_twin,) = find_tasks([str(write_task(name="twin.bddl"))])
    task = replace(stock_twin, bddl=write_task(("- plate", "- dish")))
    folder = tmp_path / "mine"
    shutil.copytree(assets_folder() / "stable_scanned_objects/plate", folder / "dish")
    (folder / "dishes.py").write_text(DISH)
    (folder / "dish_settings.py").write_text("DAMPING = '0.0005'\n")

    def digest():
        own = replace(task, modules=(str(folder / "dishes.py"),))
        return describe_tasks([own], 1, fresh_scenes=True)["custom/0"].digest

    digests = [digest()]
    folder = folder.rename(tmp_path / "moved")
    assert digest() == digests[0]
    for name, old, new in [
        ("dish/plate.xml", b'friction="0.95', b'friction="0.05'),
        ("dish/texture.png", b"IEND", b"IEND "),
        ("dish_settings.py", b"\n", b"\nMASS = 2\n"),
    ]:
        (folder / name).write_bytes((folder / name).read_bytes().replace(old, new))
        digests.append(digest())
    assert len(set(digests)) == 4


@pytest.mark.slow
def test_a_format_1_score_on_another_scenes_states_is_not_reused(write_task, tmp_path):
    bddl, out = write_task(), tmp_path / "out"
    save_states(bddl, bddl.with_suffix(".pruned_init"))
    settings = EvalSettings((str(bddl),), trials=1, max_steps=1, size=16, draft=True, workers=1)
    evaluate(Wanderer(), out, settings)

    write_task(("0.03 0.10 0.05 0.12", "0.03 0.20 0.05 0.22"))
    (record,) = describe_tasks(find_tasks([str(bddl)]), 1, fresh_scenes=False).values()
    protocol, line = (
        json.loads((out / n).read_text()) for n in ("protocol.json", "episodes.jsonl")
    )
    protocol["tasks"]["custom/0"]["digest"] = record.digest
    (out / "protocol.json").write_text(json.dumps(protocol))
    (out / "episodes.jsonl").write_text(json.dumps(dict(list(line.items())[:6])) + "\n")
    with pytest.raises(AffordwireError, match="cm outside main_table_right"):
        evaluate(Wanderer(), out, settings)


@pytest.mark.parametrize("ranges", ["3 10 5 12", "0.6 0.10 0.62 0.12"])
def test_a_region_off_the_table_is_refused(write_task, ranges):
    world = World(*find_tasks([str(write_task(("0.03 0.10 0.05 0.12", ranges)))]), None)
    with pytest.raises(AffordwireError, match="line 14: plate_1 falls off the table"):
        world.start_fresh(0, 7)
