import pytest

TASK = """\
(define (problem LIBERO_Tabletop_Manipulation)
  (:domain robosuite)
  (:language Put the bowl on the plate)
  (:regions
    (left (:target main_table) (:ranges ((-0.10 -0.12 -0.08 -0.10))))
    (right (:target main_table) (:ranges ((0.03 0.10 0.05 0.12))))
    (back (:target main_table) (:ranges ((0 -0.31 0.02 -0.29))) (:yaw_rotation ((3.0 3.0))))
    (top_region (:target cabinet_1)))
  (:fixtures main_table - table cabinet_1 - wooden_cabinet)
  (:objects bowl_1 - akita_black_bowl
            plate_1 - plate)
  (:obj_of_interest bowl_1 plate_1)
  (:init (On bowl_1 main_table_left)
         (On plate_1 main_table_right)
         (On cabinet_1 main_table_back))
  (:goal
    (And (On bowl_1 plate_1))))
"""


@pytest.fixture
def write_task(tmp_path):
    """Writes a small task, with each (old, new) replacement made in it."""

    def write(*replacements, name="mine.bddl", **options):
        text = TASK
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, **{"encoding": "utf-8"} | options)
        return path

    return write
