"""A copy of LIBERO-plus. Its Python files are read as data, and never run."""

import ast
import re
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from affordwire.errors import AffordwireError
from affordwire.files import read_json
from affordwire.sim.episode import Room
from affordwire.sim.installation import assets_folder
from affordwire.suites.libero_plus import NAME

REMEDY = (
    f"Run `affordwire download --benchmark {NAME}`, or give --benchmark-dir the libero/libero/ "
    "folder of LIBERO-plus."
)
FLOOR_SCENE = "scenes/libero_floor_base_style.xml"
"""The scene of the only rooms that name none."""
STYLED = ("texplane", "tex-wall")
"""The textures whose images LIBERO replaces with those of the floor's and the wall's style."""


class Files:
    """The folder that holds `bddl_files/`, `init_files/`, `benchmark/`, `envs/` and `assets/`."""

    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()

    def names(self, stock_suite: str) -> list[str]:
        """The names of a suite's tasks, in the benchmark's order."""
        return self._task_map[stock_suite]

    def level(self, stock_suite: str, name: str) -> int | None:
        """A task's difficulty. None for the 121 without one, and in a copy without the list."""
        return self._levels.get((stock_suite, name))

    def room(self, problem: str) -> Room:
        """The room that a BDDL file of the `light` or the `background` axis names."""
        try:
            parent, source = self._rooms[problem]
            scene = (re.findall(r'"(scenes/[^"]+)"', source) or [FLOOR_SCENE])[0]
            floor, wall = (
                self._styles[f"{kind.upper()}_STYLE"][
                    re.findall(f'"{kind}_style": *"(.+?)"', source)[0]
                ]
                for kind in ("floor", "wall")
            )
        except LookupError:
            raise AffordwireError(f"{self.root}/envs lacks the room {problem}. {REMEDY}") from None
        own, packaged = self.root / "assets" / scene, assets_folder() / scene
        return Room(
            parent, packaged if packaged.exists() and not own.exists() else own, floor, wall
        )

    def model(self, kind: str) -> Path | None:
        """The MJCF file of a type of object that LIBERO-plus adds. None for any other type."""
        return self._models.get(kind)

    @cached_property
    def _task_map(self) -> dict[str, list[str]]:
        return self._constants("benchmark/libero_suite_task_map.py")["libero_task_map"]

    @cached_property
    def _styles(self) -> dict[str, dict[str, str]]:
        return self._constants("envs/arenas/style.py")

    @cached_property
    def _levels(self) -> dict[tuple[str, str], int | None]:
        path = self.root / "benchmark/task_classification.json"
        suites = read_json(path, REMEDY) if path.exists() else {}
        return {
            (suite, task["name"]): task.get("difficulty_level")
            for suite, tasks in suites.items()
            for task in tasks
        }

    @cached_property
    def _rooms(self) -> dict[str, tuple[str, str]]:
        return {
            name.lower(): (parent.lower(), source)
            for file in sorted(self.root.glob("envs/problems/*.py"))
            for name, parent, source in _classes(self._read(file))
        }

    @cached_property
    def _models(self) -> dict[str, Path]:
        classes = _classes(self._read("envs/objects/custom_objects.py"))
        return {
            "_".join(re.sub("([A-Z0-9])", r" \1", name).split()).lower(): self.root / path
            for name, _, source in classes
            for path in re.findall(r'"(assets/[^"]+\.xml)"', source)
        }

    def _constants(self, file: str) -> dict[str, Any]:
        """The dicts that a module assigns to names in so many words."""
        try:
            return {
                ast.unparse(node.targets[0]): ast.literal_eval(node.value)
                for node in ast.parse(self._read(file)).body
                if isinstance(node, ast.Assign)
                and isinstance(node.value, ast.Dict)
                and not any(isinstance(value, ast.Name) for value in node.value.values)
            }
        except (SyntaxError, ValueError) as error:
            raise AffordwireError(f"{self.root / file} is damaged ({error}). {REMEDY}") from error

    def _read(self, file: str | Path) -> str:
        if not (self.root / file).is_file():
            raise AffordwireError(f"LIBERO-plus needs {self.root / file}. {REMEDY}")
        return (self.root / file).read_text("utf-8")


def first_missing(model: Path, floor: str = "", wall: str = "") -> Path | None:
    """An MJCF file, or one that it needs with these styles' images, if it is not there."""
    if not model.is_file():
        return model
    styled = dict(zip(STYLED, (floor, wall), strict=True))
    needed = (
        file.with_name(styled.get(name) or file.name) for name, file in _named_files(model).items()
    )
    return next((file for file in needed if not file.is_file()), None)


@cache
def _named_files(model: Path) -> dict[str, Path]:
    try:
        assets = ET.parse(model).iterfind("asset/*[@file]")
    except ET.ParseError as error:
        raise AffordwireError(f"{model} is damaged ({error}). {REMEDY}") from error
    return {
        one.get("name", one.attrib["file"]): model.parent / one.attrib["file"] for one in assets
    }


def _classes(source: str) -> Iterator[tuple[str, str, str]]:
    """Each class's name, parent and text. Parsing these files' 160,000 lines would take seconds."""
    _, *parts = re.split(r"\nclass (\w+)\((\w+)\):", re.sub("#.*", "", source))
    return zip(parts[::3], parts[1::3], parts[2::3], strict=True)
