"""Stages of made-up demos, whose contacts are written out as spans of frames."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affordwire.data.stages import find_stages
from affordwire.sim.replay import Body, Replay

FRAMES = 200
TABLE, LEFT, RIGHT, MUG, PLATE, BOX, DRAWER = range(7)
BODIES = [
    Body("table", None, 0, free=False, robot=False, gripper=False, finger=None),
    *(Body("finger", None, 1 + side, False, True, True, finger=side) for side in (0, 1)),
    *(
        Body(name, name, MUG + i, name != "drawer", False, False, None)
        for i, name in enumerate(["mug", "plate", "box", "drawer"])
    ),
]
LIFTED = {30: (0, 0), 45: (0.05, 0.1), 65: (0.2, 0.1), 78: (0.24, 0)}
"""A path: (x, z) in some frames, with straight lines between."""
TWICE = LIFTED | {120: (0.24, 0), 140: (0.3, 0.1), 160: (0.4, 0)}


def touches(body, other, start, end, aside=0.0, above=0.0):
    return body, other, start, end, (aside, above), False


def rests(body, other, start, end=FRAMES, aside=0.0, above=0.0):
    """`other` bears `body`, this many metres `aside` from the mug's base and `above` it."""
    return body, other, start, end, (aside, above), True


def pinch(start, end, body=MUG):
    """One finger arrives five frames before the other."""
    return [touches(LEFT, body, start, end), touches(RIGHT, body, start + 5, end)]


GRASP = [*pinch(20, 80), rests(MUG, TABLE, 0, 30)]


def stages(spans, path=LIFTED, moving=(MUG,)):
    """(body, frame of the contact, end) of each stage."""
    rows = np.array(
        sorted(
            row
            for body, other, start, end, offset, supported in spans
            for frame in range(start, end)
            for row in ((frame, body, other, supported, *offset), (frame, other, body, 0, *offset))
        )
    ).reshape(-1, 6)
    positions = np.zeros((FRAMES, len(BODIES), 3))
    for axis, values in zip((0, 2), zip(*path.values(), strict=True), strict=True):
        positions[:, moving, axis] = np.interp(range(FRAMES), list(path), values)[:, None]
    replay = Replay(
        BODIES,
        frames=rows[:, 0].astype(int),
        pairs=rows[:, 1:3].astype(int),
        points=positions[rows[:, 0].astype(int), MUG] + np.pad(rows[:, 4:], ((0, 0), (1, 0))),
        supported=rows[:, 3].astype(bool),
        positions=positions,
        quaternions=np.tile([1.0, 0, 0, 0], (FRAMES, len(BODIES), 1)),
        camera_positions=np.zeros((FRAMES, 2, 3)),
        camera_rotations=np.zeros((FRAMES, 2, 9)),
        fovy=np.zeros(2),
    )
    return [(stage.target.body, stage.target.frame, stage.end) for stage in find_stages(replay)]


def test_the_label_jumps_to_the_plate_once_the_mug_is_grasped():
    assert stages([*GRASP, rests(MUG, PLATE, 78)]) == [(MUG, 20, 25), (PLATE, 78, FRAMES)]


def test_a_dropped_object_aims_at_where_it_lands():
    assert stages([*GRASP, rests(MUG, PLATE, 86)])[-1] == (PLATE, 86, FRAMES)


def test_an_object_put_back_on_the_table_aims_at_that_spot():
    assert stages([*GRASP, rests(MUG, TABLE, 78)])[-1] == (TABLE, 78, FRAMES)


@pytest.mark.parametrize("descent", [0, 0.01, 0.3])
@pytest.mark.parametrize("leaves_box", [30, 78])
def test_a_level_or_downward_carry_has_a_placing_stage(descent, leaves_box):
    spans = [*pinch(20, 80), rests(MUG, BOX, 0, leaves_box), rests(MUG, PLATE, 78)]
    path = {30: (0, 0), 78: (0.2, -descent)}
    assert stages(spans, path) == [(MUG, 20, 25), (PLATE, 78, FRAMES)]


def test_a_short_carry_onto_something_else_has_a_placing_stage():
    path = {30: (0, 0), 50: (0.02, 0.03), 78: (0.04, 0.02)}
    assert stages([*GRASP, rests(MUG, BOX, 78)], path) == [(MUG, 20, 25), (BOX, 78, FRAMES)]


@pytest.mark.parametrize("lands", [78, 84])
def test_an_object_that_is_set_down_or_dropped_is_a_new_target_where_it_lies(lands):
    spans = [*GRASP, rests(MUG, TABLE, lands, 120), *pinch(110, 162), rests(MUG, PLATE, 160)]
    expected = [
        (MUG, 20, 25),
        (TABLE, lands, max(80, lands)),
        (MUG, 110, 115),
        (PLATE, 160, FRAMES),
    ]
    assert stages(spans, TWICE) == expected


def test_a_set_down_counts_although_one_finger_never_leaves():
    spans = [*GRASP, touches(LEFT, MUG, 80, 110), *pinch(110, 162)]
    spans += [rests(MUG, TABLE, 78, 120), rests(MUG, PLATE, 160)]
    assert [body for body, *_ in stages(spans, TWICE)] == [MUG, TABLE, MUG, PLATE]


def test_touching_down_without_letting_go_is_one_carry():
    spans = [*pinch(20, 162), rests(MUG, TABLE, 0, 30), rests(MUG, TABLE, 78, 120)]
    assert stages([*spans, rests(MUG, PLATE, 160)], TWICE) == [(MUG, 20, 25), (PLATE, 160, FRAMES)]


def test_a_missed_grasp_that_moves_nothing_is_no_stage():
    spans = [*GRASP, *pinch(0, 11), rests(MUG, PLATE, 78)]
    assert stages(spans) == [(MUG, 20, 25), (PLATE, 78, FRAMES)]


@pytest.mark.parametrize("metres", [0.04, 0.2])
@pytest.mark.parametrize(
    ("finger_leaves", "reaches"),
    [(80, [(MUG, 20, 80), (MUG, 110, 115)]), (110, [(MUG, 20, 70), (MUG, 115, 116)])],
)
def test_a_pushed_object_is_a_new_target_where_it_is_lifted(metres, finger_leaves, reaches):
    spans = [touches(LEFT, MUG, 20, finger_leaves), rests(MUG, TABLE, 0, 120), *pinch(110, 162)]
    path = {69: (0, 0), 70: (metres, 0), 120: (metres, 0), 140: (0.3, 0.1), 160: (0.4, 0)}
    assert stages([*spans, rests(MUG, PLATE, 160)], path) == [*reaches, (PLATE, 160, FRAMES)]


@pytest.mark.parametrize(
    "neighbour",
    [
        touches(MUG, BOX, 77, 78, aside=0.1),
        touches(MUG, BOX, 70, FRAMES),
        rests(MUG, BOX, 77, 78),
        rests(MUG, BOX, 94, 95),
        rests(MUG, BOX, 76, FRAMES, aside=0.05),
    ],
    ids=["grazed", "alongside", "clipped", "rocked against", "leant on"],
)
def test_a_neighbour_that_does_not_bear_the_object_is_no_target(neighbour):
    assert stages([*GRASP, neighbour, rests(MUG, TABLE, 78)])[-1] == (TABLE, 78, FRAMES)


def test_scraping_the_table_on_the_way_is_not_the_landing():
    path = {30: (0, 0), 70: (0.1, 0.01), 78: (0.24, 0)}
    spans = [*GRASP, rests(MUG, TABLE, 70, 72), rests(MUG, TABLE, 78)]
    assert stages(spans, path)[-1] == (TABLE, 78, FRAMES)


def test_an_object_that_bounces_off_one_thing_aims_at_where_it_stays():
    spans = [*GRASP, rests(MUG, BOX, 78, 85, aside=0.01), rests(MUG, TABLE, 88)]
    assert stages(spans)[-1] == (TABLE, 88, FRAMES)


@pytest.mark.parametrize(("aside", "bearer"), [(0.01, PLATE), (0.05, TABLE)])
def test_an_object_on_two_things_is_on_the_one_under_its_centre(aside, bearer):
    spans = [*GRASP, rests(MUG, TABLE, 77, aside=0.03), rests(MUG, PLATE, 78, aside=aside)]
    assert stages(spans)[-1][0] == bearer


def test_an_object_that_leans_on_something_tall_is_on_what_is_below():
    spans = [*GRASP, rests(MUG, BOX, 70, aside=0.04, above=0.08), rests(MUG, PLATE, 78, aside=0.06)]
    assert stages(spans)[-1][0] == PLATE


def test_a_finger_that_drags_the_object_as_it_lets_go_is_no_push():
    spans = [*GRASP, rests(MUG, PLATE, 78), touches(LEFT, MUG, 80, 120)]
    assert stages(spans, LIFTED | {120: (0.35, 0)}) == [(MUG, 20, 25), (PLATE, 78, FRAMES)]


def test_a_stack_is_carried_by_its_lowest_object():
    spans = [*GRASP, *pinch(15, 85, BOX), rests(BOX, MUG, 0), rests(MUG, PLATE, 78)]
    assert stages(spans, moving=(MUG, BOX)) == [(MUG, 20, 25), (PLATE, 78, FRAMES)]


def test_pushing_is_one_stage():
    spans = [touches(LEFT, MUG, 20, 80), rests(MUG, TABLE, 0)]
    assert stages(spans, {30: (0, 0), 78: (0.24, 0)}) == [(MUG, 20, FRAMES)]


def test_a_drawer_that_is_opened_and_shut_is_two_targets():
    spans = [touches(LEFT, DRAWER, 20, 80), touches(LEFT, DRAWER, 120, 160)]
    path = {30: (0, 0), 78: (0.15, 0), 120: (0.15, 0), 160: (0, 0)}
    assert stages(spans, path, moving=(DRAWER,)) == [(DRAWER, 20, 80), (DRAWER, 120, FRAMES)]


def test_brushes_alone_make_no_stage():
    assert stages([touches(LEFT, MUG, 20, 23), touches(LEFT, TABLE, 30, 60)]) == []


@given(
    gaps=st.sets(st.sampled_from(range(34, 74, 6))),
    brush=st.integers(0, FRAMES - 15),
    graze=st.integers(32, 60),
)
def test_flicker_and_brushes_change_nothing(gaps, brush, graze):
    touching = [f for f in range(20, 80) if not any(gap <= f < gap + 4 for gap in gaps)]
    spans = [touches(LEFT, MUG, f, f + 1) for f in touching]
    spans += [touches(RIGHT, MUG, f, f + 1) for f in touching[5:]]
    spans += [rests(MUG, TABLE, 0, 30), rests(MUG, PLATE, 78), rests(BOX, TABLE, 0)]
    spans += [touches(LEFT, BOX, brush, brush + 12), rests(MUG, BOX, graze, graze + 4)]
    assert stages(spans) == [(MUG, 20, 25), (PLATE, 78, FRAMES)]


@given(
    st.lists(
        st.tuples(
            st.sampled_from([(LEFT, MUG), (RIGHT, MUG), (LEFT, BOX), (MUG, TABLE), (MUG, BOX)]),
            st.integers(0, FRAMES - 1),
            st.integers(1, 80),
        ),
        max_size=10,
    )
)
def test_any_contacts_give_stages_that_tile_the_demo(contacts):
    spans = [rests(*pair, start, min(start + length, FRAMES)) for pair, start, length in contacts]
    ends = [end for *_, end in stages(spans, TWICE, moving=(MUG, BOX))]
    assert ends == sorted(set(ends))
    assert ends[-1:] in ([], [FRAMES])
