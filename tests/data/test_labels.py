from collections import Counter, defaultdict
from itertools import groupby

import mujoco
import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from affordwire.cli import main
from affordwire.data.demos import list_demos, noops, read_demo
from affordwire.data.labels import label
from affordwire.errors import AffordwireError

BOWL, CABINET, STOVE = "akita_black_bowl_1", "wooden_cabinet_1", "flat_stove_1"
GOAL_STAGES = {
    "open_the_middle_drawer_of_the_cabinet": [CABINET],
    "open_the_top_drawer_and_put_the_bowl_inside": [CABINET, BOWL, CABINET],
    "push_the_plate_to_the_front_of_the_stove": ["plate_1"],
    "put_the_bowl_on_the_plate": [BOWL, "plate_1"],
    "put_the_bowl_on_the_stove": [BOWL, STOVE],
    "put_the_bowl_on_top_of_the_cabinet": [BOWL, CABINET],
    "put_the_cream_cheese_in_the_bowl": ["cream_cheese_1", BOWL],
    "put_the_wine_bottle_on_the_rack": ["wine_bottle_1", "wine_rack_1"],
    "put_the_wine_bottle_on_top_of_the_cabinet": ["wine_bottle_1", CABINET],
    "turn_on_the_stove": [STOVE],
}


def stages_of(path, column="object"):
    stages = defaultdict(dict)
    for row in pq.read_table(path, columns=["task", "demo", "stage", column]).to_pylist():
        stages[row["task"], row["demo"]][row["stage"]] = row[column]
    return {demo: list(targets.values()) for demo, targets in stages.items()}


@pytest.mark.slow
def test_human_demos_get_the_stages_that_their_tasks_name(human_demos, tmp_path):
    label([human_demos / "libero_goal", human_demos / "libero_object"], tmp_path / "l.parquet", 1)
    exact, demos = Counter(), Counter()
    for (task, _), found in stages_of(tmp_path / "l.parquet").items():
        picked = task.removeprefix("pick_up_the_").partition("_and_")[0]
        expected = GOAL_STAGES.get(task, [f"{picked}_1", "basket_1"])
        assert (found[0], found[-1]) == (expected[0], expected[-1])
        # A second push or pull of one thing is a stage of its own.
        exact[task] += [name for name, _ in groupby(found)] == expected
        demos[task] += 1
    assert len(demos) == 20
    assert all(exact[task] >= 0.9 * count for task, count in demos.items())


def test_the_label_goes_knob_pot_burner(moka_file, tmp_path, capsys):
    main(["label", str(moka_file), "--out", f"{tmp_path}/l.parquet", "--overlays", str(tmp_path)])
    parts = ["flat_stove_1_button", "moka_pot_1_main", "flat_stove_1_burner"]
    assert list(stages_of(tmp_path / "l.parquet", "part").values()) == [parts, parts]
    assert "without contact: 0" in capsys.readouterr().out
    sheet = np.array(Image.open(*tmp_path.glob("*.png")))
    assert (sheet == (255, 0, 0)).all(axis=-1).sum() > 300

    rows = pq.read_table(tmp_path / "l.parquet").to_pylist()
    assert len({(r["demo"], r["stage"], r["x"], r["y"], r["z"]) for r in rows}) == 6
    assert [r["frame"] for r in rows if r["demo"] == "demo_1"][:3] == [0, 1, 2]


def test_labels_fall_on_their_objects_in_both_views(moka_file, tmp_path):
    """At each stage's start, the label is within 3 px of its part in MuJoCo's segmentation."""
    label([moka_file], tmp_path / "l.parquet")
    rows = [r for r in pq.read_table(tmp_path / "l.parquet").to_pylist() if r["demo"] == "demo_0"]
    demo, size = read_demo(*list_demos([moka_file]), "demo_0", visuals=True), 256
    model, checked = demo.scene.model, Counter()
    without_robot = model.body_rootid[model.geom_bodyid] != model.body("robot0_base").id
    with mujoco.Renderer(model, size, size) as renderer:
        renderer.enable_segmentation_rendering()
        for row in (r for r in rows[::8] if r["stage"] < 2 or r["frame"] < len(rows) - 25):
            demo.scene.restore(demo.states[row["frame"]])
            for view, camera in zip(("agentview", "wrist"), demo.scene.cameras, strict=True):
                u, v = row[f"{view}_u"], row[f"{view}_v"]
                if u is None or not (0.02 < u < 0.98 and 0.02 < v < 0.98):
                    continue
                renderer.update_scene(demo.scene.data, camera)
                for geom in renderer.scene.geoms[: renderer.scene.ngeom]:
                    own = geom.objtype == mujoco.mjtObj.mjOBJ_GEOM and without_robot[geom.objid]
                    if not (own and model.body(model.geom_bodyid[geom.objid]).name == row["part"]):
                        geom.segid = -1
                found = np.argwhere(renderer.render()[:, ::-1, 0] >= 0) + 0.5
                assert np.hypot(*(found - [v * size, u * size]).T).min() < 3, (row, view)
                checked[view, row["stage"]] += 1
    assert len(checked) == 6


def test_raw_recordings(human_demos, tmp_path):
    counts = label([human_demos / "raw"], tmp_path / "l.parquet", 1)
    stages = stages_of(tmp_path / "l.parquet")
    idle = "pick_up_the_black_bowl_between_the_plate_and_the_ramekin_and_place_it_on_the_plate"
    assert stages[idle, "demo_1"] == [None]
    assert stages["test", "demo_1"][0] is not None
    assert (counts.demos, counts.frames, len(counts.without_contact)) == (2, 1094, 1)


def test_other_labels_are_not_overwritten(moka_file, butter_file, tmp_path):
    out = tmp_path / "l.parquet"
    label([butter_file], out)
    before = out.read_bytes()
    label([butter_file], out)
    for demos, target in ([moka_file], out), ([butter_file], moka_file):
        with pytest.raises(AffordwireError, match="another --out"):
            label(demos, target)
    assert out.read_bytes() == before


@given(st.lists(st.tuples(st.sampled_from([0, 5e-5, 0.3]), st.sampled_from([-1, 1])), min_size=1))
def test_noops_follow_openvlas_rule(steps):
    kept, expected = [], []
    for motion, grip in steps:
        expected.append(motion < 1e-4 and (not kept or grip == kept[-1]))
        if not expected[-1]:
            kept.append(grip)
    actions = np.array([[motion, 0, 0, 0, 0, 0, grip] for motion, grip in steps])
    assert noops(actions).tolist() == expected
