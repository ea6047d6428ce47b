"""Task files as users write them."""

import re
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from affordwire.errors import AffordwireError
from affordwire.sim.bddl import read_bddl
from affordwire.sim.problem import read_problem, same_task
from affordwire.sim.stock import libero_envs
from affordwire.sim.world import World
from affordwire.suites.tasks import find_tasks, stock_tasks

GOAL = "(And (On bowl_1 plate_1))"
INSTRUCTION = "Put the bowl on the plate"


def start(path, modules=()):
    world = World(*find_tasks([str(path)], modules=modules), None)
    world.start_fresh(0, 0)
    return world


def test_libero_reads_our_form_of_each_stock_file_as_it_reads_the_file(tmp_path):
    parse = libero_envs().bddl_utils.robosuite_parse_problem
    for task in stock_tasks():
        (tmp_path / "ours.bddl").write_text(str(read_problem(task.bddl)))
        ours, theirs = parse(tmp_path / "ours.bddl"), parse(task.bddl)
        assert read_problem(task.bddl).instruction == " ".join(theirs["language_instruction"])
        assert ours == theirs | {"language_instruction": ""}
        assert all(list(ours[key]) == list(theirs[key]) for key in ("objects", "regions"))
        assert read_bddl(task.bddl) == task.bddl.read_text()


@pytest.mark.parametrize(
    ("replacements", "options"),
    [
        ([("(:init", "; :-) (où\n(:init"), ("robosuite)", "robosuite) ; (old")], {}),
        ([("the plate)", "the plate) ; was (cup)")], {}),
        ([("the bowl on", "the bowl ; not the cup)\n on")], {}),
        ([("(On", "(ON"), ("(:goal", "( :GOAL"), ("plate_1", "Plate_1")], {}),
        ([], {"encoding": "utf-8-sig", "newline": "\r\n"}),
        ([("(:init", "; old Mac\n(:init")], {"newline": "\r"}),
        ([], {"encoding": "utf-16"}),
        ([], {"encoding": "utf-16-be"}),
        ([("(:init", "; tâche\n(:init")], {"encoding": "cp1252"}),
        ([(" ", "\u00a0"), ("plate_1", "plate_1\u200b")], {}),
        ([("-", "\u2212")], {}),
        ([(GOAL, "(On bowl_1 plate_1)")], {}),
        ([(GOAL, f"(And {GOAL})")], {}),
        ([("3.0 3.0", "3 3*np.pi/pi"), ("((0.03 0.10 0.05 0.12))", "(.03 0.1 5e-2 0.12)")], {}),
    ],
)
def test_a_file_is_the_same_task_however_it_is_written(write_task, replacements, options):
    assert same_task(write_task(*replacements, **options), write_task(name="clean.bddl"))


@pytest.mark.parametrize(
    "change", [("0.05 0.12", "0.06 0.12"), ("Put", "Set"), (GOAL, "(On plate_1 bowl_1)")]
)
def test_another_region_instruction_or_goal_is_another_task(write_task, change):
    assert not same_task(write_task(change), write_task(name="clean.bddl"))


@pytest.mark.parametrize(
    "words", ["put the (black) bowl down", "lift it; put it (there)", "pose-la sur l'étagère"]
)
@pytest.mark.parametrize("comment", ["", " ; (a comment"])
def test_the_instruction_is_kept_as_written(write_task, words, comment):
    world = start(write_task((f"{INSTRUCTION})", f"{words}){comment}")))
    assert world.task.instruction == words
    assert world.environment.goal == [["on", "bowl_1", "plate_1"]]


@pytest.mark.parametrize(
    ("written", "words"),
    [("lift it; put it\n down", "lift it; put it down"), ("lift it ; gently\n up", "lift it up")],
)
def test_a_semicolon_after_a_word_is_no_comment(write_task, written, words):
    assert read_problem(write_task((INSTRUCTION, written))).instruction == words


def test_a_type_on_two_lines_keeps_the_objects_of_both(write_task):
    more = ("plate_1 - plate", "plate_1 - plate\n bowl_2 - akita_black_bowl")
    world = start(write_task(more, ("(On cabinet_1", "(On bowl_2 plate_1) (On cabinet_1")))
    assert world.environment.holds(["on", "bowl_2", "plate_1"])
    assert world.environment.position("bowl_1")[1] < 0


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("(:goal", "(:goals", 16, "Did you mean :goal"),
        (f"(:goal\n    {GOAL})", "", 1, r"\(:goal ...\) is missing"),
        (GOAL, "", 16, "missing or empty"),
        (GOAL, "(And )", 17, "would always hold"),
        (GOAL, "()", 17, "expected a condition"),
        (GOAL, "(On bowl_1 plate_1)\n(Open cabinet_1)", 18, r"one \(And"),
        (GOAL, f"{GOAL})\n(:goal (Open cabinet_1)", 18, "second"),
        (GOAL, "(Or (On bowl_1 plate_1) (Open cabinet_1))", 17, "cannot evaluate Or"),
        (GOAL, "(And (Not (On bowl_1 plate_1)))", 17, "cannot evaluate Not"),
        (GOAL, "(On bowl1 plate_1)", 17, "Did you mean bowl_1"),
        (GOAL, "(Onn bowl_1 plate_1)", 17, "no predicate onn"),
        (GOAL, "(On bowl_1)", 17, "takes 2"),
        (GOAL, "(On bowl_1 bowl_1)", 17, "cannot be put"),
        (GOAL, "(In bowl_1 plate_1)", 17, "cannot evaluate In"),
        (GOAL, "(Open plate_1)", 17, "cannot evaluate Open"),
        (GOAL, "(Open main_table_left)", 17, "no joint"),
        (GOAL, "(On bowl_1 main_table)", 17, "main_table"),
        (GOAL, "(On bowl_1 main_table_left)", 17, "already holds"),
        (GOAL, "(Up cabinet_1_top_region)", 17, "already holds"),
        (GOAL, "(True bowl_1)", 17, "already holds"),
        ("(On bowl_1 main_table_left)", "(On bowl_1 plate_1)", 17, "already holds"),
        ("(On bowl_1 main_table_left)", "", 17, "no place at the start"),
        ("(On bowl_1 main_table_left)", "(On bowl_1 main_table_lft)", 13, "main_table_left"),
        ("(On bowl_1 main_table_left)", "(On bowl_1 cabinet_1)", 13, "Name a region"),
        ("(:init", "(:init (Opened cabinet_1)", 13, "Did you mean open"),
        ("(:init", "(:init (On plate_1 main_table_left)", 14, "second time"),
        ("akita_black_bowl", "akita_bowl", 10, "Did you mean akita_black_bowl"),
        ("plate_1 - plate", "plate_1", 11, "no type"),
        ("plate_1 - plate", "plate_1 bowl_1 - plate", 11, "second time"),
        ("Tabletop", "Table", 1, "Did you mean libero_tabletop"),
        ("main_table", "desk", 13, "called main_table"),
        ("(right (", "(left (", 6, "second time"),
        (" (:ranges ((0.03 0.10 0.05 0.12)))", "", 6, "needs :ranges"),
        ("0.03 0.10 0.05", "0,03 0.10 0.05", 6, "not a number"),
        ("0.03 0.10 0.05", "0.03 0.05", 6, "4 numbers"),
        ("0.03 0.10 0.05", "0.07 0.10 0.05", 6, "least x"),
        ("3.0 3.0", "3.0 __builtins__", 7, "not a number"),
        ("plate_1 - plate)", "plate_1 - plate", 10, "not closed"),
        ("plate_1 - plate)", "plate_1 - plate))", 11, "ends the task"),
        (f"(:language {INSTRUCTION})", "", 1, "no instruction"),
        (INSTRUCTION, "", 3, "no instruction|empty"),
        (GOAL, "(" * 100_000, 17, "nested"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_faulty_file_is_refused_with_its_line(write_task, old, new, line, cause):
    path = write_task((old, new))
    with pytest.raises(AffordwireError, match=rf"{re.escape(str(path))}, line {line}: .*({cause})"):
        start(path)


def test_a_region_that_the_fixture_lacks_is_refused(write_task):
    with pytest.raises(AffordwireError, match=r"line 17: .* has no region cabinet_1_lid"):
        start(write_task(("top_region", "lid"), (GOAL, "(In bowl_1 cabinet_1_lid)")))


def test_an_instruction_in_another_encoding_is_refused(write_task):
    with pytest.raises(AffordwireError, match=r"line 3: .*UTF-8"):
        start(write_task(("bowl on", "bol à"), encoding="cp1252"))


def test_a_fresh_scene_that_starts_solved_is_drawn_again(write_task):
    wide = "(wide (:target main_table) (:ranges ((-0.2 -0.2 -0.09 0)))) (right ("
    world = start(write_task(("(right (", wide), (GOAL, "(On bowl_1 main_table_wide)")))
    for trial in range(8):
        world.start_fresh(trial, 0)
        assert world.environment.position("bowl_1")[0] > -0.09


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(0, 700), st.integers(0, 12), st.sampled_from(["", "(", ")", "()", "-", ";", "é"])
)
def test_any_slip_gives_a_task_with_a_goal_or_a_clear_error(write_task, at, length, typed):
    path = write_task()
    text = path.read_text()
    path.write_text(text[:at] + typed + text[at + length :], encoding="utf-8")
    with suppress(AffordwireError):
        problem = read_problem(path)
        assert problem.goal and problem.instruction


def test_a_module_adds_an_object_class(write_task, tmp_path):
    (tmp_path / "saucers.py").write_text(
        "from libero.libero.envs.base_object import OBJECTS_DICT, register_object\n"
        "@register_object\n"
        "class MySaucer(OBJECTS_DICT['plate']): pass\n"
    )
    path = write_task(("- plate", "- my_saucer"))
    with pytest.raises(AffordwireError, match=r"line 11: there is no type my_saucer.*--modules"):
        find_tasks([str(path)])
    with pytest.raises(AffordwireError, match="no_such_module cannot be imported"):
        find_tasks([str(path)], modules=["no_such_module"])
    script = (
        "from affordwire.sim.world import World\n"
        "from affordwire.suites.tasks import find_tasks\n"
        "for module in 'saucers.py', 'saucers', './saucers.py':\n"
        "    world = World(*find_tasks(['mine.bddl'], modules=[module]), None)\n"
        "    print(type(world.environment.stock.get_object('plate_1')).__name__)\n"
    )
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert run.stdout.split() == [b"MySaucer"] * 3, run.stderr.decode()
