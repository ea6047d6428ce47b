"""Telling which task a demo file shows. Any attribute may be missing, and the name wrong."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

from affordwire.data.attributes import json_field, text
from affordwire.errors import AffordwireError
from affordwire.sim.bddl import read_bddl, read_instruction
from affordwire.sim.episode import Task
from affordwire.sim.problem import read_problem, same_task
from affordwire.suites.custom import CUSTOM, CUSTOM_MAX_STEPS, custom_task, name_suites
from affordwire.suites.tasks import stock_tasks

FORMER_NAMES = {"new_salad_dressing": "salad_dressing"}
"""LIBERO's object types that had another name when some of its official demos were recorded."""
OFFICIAL_TAG = "libero-v1"
"""Marks LIBERO's own files, which may record a task under an earlier name or wording."""


def identify_task(path: Path, attributes: Mapping[str, Any]) -> Task:
    """The task that the file names, else the one that it is named for or describes."""
    _require_libero(attributes)
    recorded = text(attributes, "bddl_file_name")
    file_stem = path.stem.removesuffix("_demo")
    named = PureWindowsPath(recorded or f"{file_stem}.bddl")
    stock = _called(named.stem)
    copies = [own for own in (path.parent / named.name, Path(recorded)) if own.is_file()]
    if copies and not any(same_task(copies[0], task.bddl) for task in stock):
        return custom_task(copies[0])

    instruction = _instruction(attributes)
    if stock := stock or _called(file_stem):
        if instruction and not copies and text(attributes, "tag") != OFFICIAL_TAG:
            _require_instruction(stock, instruction, named)
    elif not recorded:
        stock = _described(instruction)
    if stock:
        return max(stock, key=lambda task: task.suite in named.parts)
    if instruction:
        return Task(CUSTOM, 0, named.stem, instruction, path.parent / named.name, CUSTOM_MAX_STEPS)
    raise AffordwireError(
        "neither its name nor its attributes give its task. Rename it to <task name>_demo.hdf5, "
        f"or put its task's file beside it as {named.name}."
    )


def tell_apart(tasks: Sequence[Task]) -> list[Task]:
    """The tasks, with a suite of its own for each of a user's tasks that share a name.

    Copies of one BDDL file stay one task.
    """
    versions: dict[str, dict[tuple[str, ...], Path]] = defaultdict(dict)
    for task in (task for task in tasks if not task.stock):
        versions[task.name].setdefault(_wording(task), task.bddl.absolute().parent)
    reserved = {task.suite for task in stock_tasks()}
    suites = {
        (name, wording): suite
        for name, folders in versions.items()
        if len(folders) > 1
        for wording, suite in zip(folders, name_suites([*folders.values()], reserved), strict=True)
    }
    return [
        replace(task, suite=suites.get((task.name, _wording(task)), task.suite)) for task in tasks
    ]


def with_current_names(xml: str, task: Task) -> str:
    """A recorded scene, with its objects called what the task's BDDL file calls them."""
    for current, former in _renamed(task.bddl).items():
        if f'"{current}_' not in xml:
            xml = xml.replace(f'"{former}_', f'"{current}_')
    return xml


def require_objects(xml: str, task: Task) -> None:
    """Raise if a scene lacks one of the objects of the stock task that its file is named for."""
    xml = with_current_names(xml, task)
    for name, _ in read_problem(task.bddl).objects:
        if xml and f'"{name}_' not in xml:
            raise AffordwireError(
                f"it is named for LIBERO's task {task.name}, but its scene has no {name}. Rename "
                "it for its own task, or put its BDDL file beside it."
            )


def _require_libero(attributes: Mapping[str, Any]) -> None:
    environment = json_field(attributes, "env_args", "env_name", kind=str)
    environment = environment or text(attributes, "env_name") or text(attributes, "env")
    foreign = environment and not environment.lower().startswith("libero")
    if foreign and "problem_info" not in attributes:
        raise AffordwireError(
            f"it holds robosuite demos of {environment}, which is not a LIBERO task. "
            "Record demos of a BDDL task with LIBERO's collect_demonstration.py."
        )


def _instruction(attributes: Mapping[str, Any]) -> str:
    """The recorded instruction, in lower case. LIBERO's parser gives it as a list of words."""
    field = attributes, "problem_info", "language_instruction"
    words = json_field(*field, kind=str) or " ".join(map(str, json_field(*field, kind=list)))
    return " ".join(words.strip('"').lower().split())


def _called(name: str) -> list[Task]:
    return [task for task in stock_tasks() if task.name == name]


def _require_instruction(stock: list[Task], instruction: str, lost: PureWindowsPath) -> None:
    """A stock task's name over other words is a changed task, whose BDDL file is not at hand."""
    if not any(_says(task, instruction) for task in stock):
        rename = "" if lost.stem == stock[0].name else ", or rename it to keep that instruction"
        raise AffordwireError(
            f"it is named for LIBERO's task {stock[0].name}, but was recorded with the "
            f"instruction {instruction!r}. Put {lost.name} beside it{rename}."
        )


def _described(instruction: str) -> list[Task]:
    """The one stock task with this instruction."""
    tasks = [task for task in stock_tasks() if _says(task, instruction)]
    return tasks if len(tasks) == 1 else []


def _says(task: Task, instruction: str) -> bool:
    """Whether these are a stock task's words, by its name or by its BDDL text."""
    known = task.instruction, read_instruction(task.bddl)
    return _words(instruction) in map(_words, known)


def _words(instruction: str) -> list[str]:
    return re.findall(r"[^\W_]+", instruction)


def _wording(task: Task) -> tuple[str, ...]:
    """A task's instruction and the words of its file, however they are spaced."""
    content = read_bddl(task.bddl).lower() if task.bddl.is_file() else ""
    return task.instruction, *re.findall(r"[^\s()]+", content)


@cache
def _renamed(bddl: Path) -> dict[str, str]:
    """The former names of a task's object types, unless the task uses those as well."""
    words = re.findall(r"\w+", read_bddl(bddl)) if bddl.is_file() else []
    return {new: old for new, old in FORMER_NAMES.items() if new in words and old not in words}
