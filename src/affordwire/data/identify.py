"""Telling which task a demo file shows. Any attribute may be missing, and the name wrong."""

import json
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

from affordwire.errors import AffordwireError
from affordwire.sim.bddl import read_bddl, read_instruction
from affordwire.sim.episode import Task
from affordwire.sim.problem import same_task
from affordwire.suites.custom import CUSTOM, CUSTOM_MAX_STEPS, custom_task
from affordwire.suites.tasks import stock_tasks

FORMER_NAMES = {"new_salad_dressing": "salad_dressing"}
"""LIBERO's object types that had another name when some of its official demos were recorded."""


def identify_task(path: Path, attributes: Mapping[str, Any]) -> Task:
    """The task that the file names, else the one that it is named for or describes."""
    environment = _field(attributes, "env_args", "env_name") or text(attributes, "env_name")
    environment = environment or text(attributes, "env")
    if (
        environment
        and not environment.lower().startswith("libero")
        and "problem_info" not in attributes
    ):
        raise AffordwireError(
            f"it holds robosuite demos of {environment}, which is not a LIBERO task. "
            "Record demos of a BDDL task with LIBERO's collect_demonstration.py."
        )
    recorded = text(attributes, "bddl_file_name")
    named = PureWindowsPath(recorded or f"{path.stem.removesuffix('_demo')}.bddl")
    stock = [task for task in stock_tasks() if task.name == named.stem]
    for own in path.parent / named.name, Path(recorded):
        if own.is_file() and not any(same_task(own, task.bddl) for task in stock):
            return custom_task(own)

    instruction = " ".join(
        _field(attributes, "problem_info", "language_instruction").strip('"').lower().split()
    )
    if not stock and recorded:
        stock = _named_for(path, instruction, named.name)
    elif not stock:
        stock = _described(instruction)
    if stock:
        return max(stock, key=lambda task: task.suite in named.parts)
    if instruction:
        return Task(CUSTOM, 0, named.stem, instruction, path.parent / named.name, CUSTOM_MAX_STEPS)
    raise AffordwireError(
        "neither its name nor its attributes give its task. Rename it to <task name>_demo.hdf5, "
        f"or put its task's file beside it as {named.name}."
    )


def with_current_names(xml: str, task: Task) -> str:
    """A recorded scene, with its objects called what the task's BDDL file calls them."""
    for current, former in _renamed(task.bddl).items():
        if f'"{current}_' not in xml:
            xml = xml.replace(f'"{former}_', f'"{current}_')
    return xml


def text(attributes: Mapping[str, Any], name: str) -> str:
    """An HDF5 attribute as text, whether it was stored as that or as bytes."""
    value = attributes.get(name, "")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _field(attributes: Mapping[str, Any], name: str, key: str) -> str:
    """A text field of an attribute that holds JSON."""
    try:
        return "".join(json.loads(text(attributes, name))[key])
    except (ValueError, KeyError, TypeError):
        return ""


def _named_for(path: Path, instruction: str, lost: str) -> list[Task]:
    """The stock tasks that a file is named for, when the BDDL file that it names is not found."""
    tasks = [task for task in stock_tasks() if task.name == path.stem.removesuffix("_demo")]
    if tasks and instruction and not any(instruction in _instructions(task) for task in tasks):
        raise AffordwireError(
            f"it is named for LIBERO's task {tasks[0].name}, but was recorded with {lost} and the "
            f"instruction {instruction!r}. Put {lost} beside it, or rename it to keep that "
            "instruction."
        )
    return tasks


def _described(instruction: str) -> list[Task]:
    """The one stock task with this instruction."""
    tasks = [task for task in stock_tasks() if instruction in _instructions(task)]
    return tasks if len(tasks) == 1 else []


def _instructions(task: Task) -> tuple[str, str]:
    """A stock task's instruction by its name, and by its BDDL text."""
    return task.instruction, read_instruction(task.bddl)


@cache
def _renamed(bddl: Path) -> dict[str, str]:
    """The former names of a task's object types, unless the task uses those as well."""
    words = re.findall(r"\w+", read_bddl(bddl)) if bddl.is_file() else []
    return {new: old for new, old in FORMER_NAMES.items() if new in words and old not in words}
