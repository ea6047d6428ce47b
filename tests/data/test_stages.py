"""Stages of made-up demos, whose contacts are written out as spans of frames."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from affordwire.data.stages import find_stages
from affordwire.sim.replay import Body, Replay

FRAMES = 120
TABLE, LEFT, RIGHT, MUG, PLATE, BOTTLE = range(6)
BODIES = [
    Body("table", None, 0, free=False, robot=False, gripper=False, finger=None),
    *(Body("finger", None, 1 + side, False, True, True, finger=side) for side in (0, 1)),
    *(
        Body(name, name, 3 + i, True, False, False, None)
        for i, name in enumerate(["mug", "plate", "bottle"])
    ),
]
GRASP = [(LEFT, MUG, 20, 80), (RIGHT, MUG, 25, 80), (MUG, TABLE, 0, 30)]


def stages(spans, lifted=range(30, 78)):
    """Each contact's point is (frame, 0, 0), so a target tells when it was taken."""
    rows = sorted(
        (f, *pair)
        for a, b, start, end in spans
        for f in range(start, end)
        for pair in ((a, b), (b, a))
    )
    rows = np.array(rows, int).reshape(-1, 3)
    positions = np.zeros((FRAMES, len(BODIES), 3))
    positions[:, MUG, 0] = np.clip(np.arange(FRAMES) - 30, 0, 48) * 0.005
    positions[lifted, MUG, 2] = 0.1
    quaternions = np.tile([1.0, 0, 0, 0], (FRAMES, len(BODIES), 1))
    points = rows[:, :1] * np.array([1.0, 0, 0])
    replay = Replay(
        BODIES, rows[:, 0], rows[:, 1:], points, positions, quaternions, None, None, None
    )
    return [(s.target.body, s.target.point[0], s.end) for s in find_stages(replay)]


def test_the_label_jumps_to_the_plate_once_the_mug_is_grasped():
    assert stages([*GRASP, (MUG, PLATE, 78, FRAMES)]) == [(MUG, 20, 25), (PLATE, 78, FRAMES)]


def test_a_dropped_object_aims_at_where_it_lands():
    assert stages([*GRASP, (MUG, PLATE, 86, FRAMES)])[-1] == (PLATE, 86, FRAMES)


def test_an_object_put_back_on_the_table_aims_at_that_spot():
    assert stages([*GRASP, (MUG, TABLE, 78, FRAMES)])[-1] == (TABLE, 78, FRAMES)


def test_pushing_is_one_stage():
    assert stages([(LEFT, MUG, 20, 80), (MUG, TABLE, 0, FRAMES)], lifted=[]) == [(MUG, 20, FRAMES)]


def test_brushes_alone_make_no_stage():
    assert stages([(LEFT, MUG, 20, 23), (LEFT, TABLE, 30, 60)]) == []


@given(
    gaps=st.sets(st.sampled_from(range(34, 74, 6))),
    brush=st.integers(0, FRAMES - 15),
    graze=st.integers(32, 60),
)
def test_flicker_and_brushes_change_nothing(gaps, brush, graze):
    touching = [f for f in range(20, 80) if not any(gap <= f < gap + 4 for gap in gaps)]
    spans = [(LEFT, MUG, f, f + 1) for f in touching] + [
        (RIGHT, MUG, f, f + 1) for f in touching[5:]
    ]
    spans += [(MUG, TABLE, 0, 30), (MUG, PLATE, 78, FRAMES)]
    spans += [(LEFT, BOTTLE, brush, brush + 12), (MUG, BOTTLE, graze, graze + 6)]
    assert stages(spans) == [(MUG, 20, 25), (PLATE, 78, FRAMES)]
