"""Telling which task a demo file shows. Any attribute may be missing, and the name wrong."""

import json
import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from affordwire.errors import AffordwireError
from affordwire.sim.bddl import read_bddl
from affordwire.sim.episode import Task
from affordwire.suites.tasks import CUSTOM, SUITES, custom_task, stock_tasks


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
    named = PureWindowsPath(recorded or re.sub(r"(_demo)?$", ".bddl", path.stem, count=1))
    stock = [task for task in stock_tasks() if task.name == named.stem]
    for own in path.parent / named.name, Path(recorded):
        if own.is_file() and all(_words(own) != _words(task.bddl) for task in stock):
            return custom_task(own)

    instruction = " ".join(
        _field(attributes, "problem_info", "language_instruction").strip('"').lower().split()
    )
    if not stock and not recorded:
        stock = _described(instruction)
    if stock:
        return max(stock, key=lambda task: task.suite in named.parts)
    if instruction:
        return Task(
            CUSTOM, 0, named.stem, instruction, path.parent / named.name, max(SUITES.values())
        )
    raise AffordwireError(
        "neither its name nor its attributes give its task. Rename it to <task name>_demo.hdf5, "
        f"or put its task's file beside it as {named.name}."
    )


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


def _described(instruction: str) -> list[Task]:
    """The one stock task with this instruction, by its name or by its BDDL text."""
    tasks = [
        task
        for task in stock_tasks()
        if instruction in (task.instruction, custom_task(task.bddl).instruction)
    ]
    return tasks if len(tasks) == 1 else []


def _words(bddl: Path) -> list[str]:
    return read_bddl(bddl).split()
