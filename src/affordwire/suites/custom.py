"""Users' own tasks: BDDL files, folders of them, and the names of the suites that they make."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from affordwire.errors import AffordwireError
from affordwire.sim.bddl import read_instruction
from affordwire.sim.episode import Task

CUSTOM = "custom"
"""The suite of BDDL files that are named one by one, if they all lie in one folder."""
CUSTOM_MAX_STEPS = 520
STATE_SUFFIXES = (".pruned_init", ".init", ".pruned_init.npz")
MAX_NAME_PART = 60


def custom_task(bddl: Path, index: int = 0, suite: str = CUSTOM) -> Task:
    """The task of one BDDL file. Only its instruction is checked here.

    Raises:
        AffordwireError: If the file cannot be read, or gives no instruction.
    """
    instruction = read_instruction(bddl)
    bddl = bddl.parent.resolve() / bddl.name
    return Task(suite, index, bddl.stem, instruction, bddl, CUSTOM_MAX_STEPS, _states_of(bddl))


def bddl_files(folder: Path) -> list[Path]:
    """The BDDL files directly in `folder`, in the order of their names."""
    files = [file for file in folder.glob("*.[bB][dD][dD][lL]") if not file.name.startswith(".")]
    return sorted(files, key=lambda file: file.name)


def no_tasks_in(folder: Path) -> AffordwireError:
    inner = [one for one in sorted(folder.glob("*")) if bddl_files(one)]
    hint = f" A suite is one folder, such as {inner[0]}." if inner else ""
    return AffordwireError(f"{folder} holds no BDDL files.{hint}")


def name_suites(folders: Sequence[Path], reserved: Collection[str]) -> list[str]:
    """A name for each folder that is safe as a file name, and like no other and no `reserved` one.

    It is the folder's own name. Namesakes also get that of the nearest parent in which they differ.
    """
    depths = [1] * len(folders)
    while True:
        names = [_name(*pair, reserved) for pair in zip(folders, depths, strict=True)]
        counts = Counter(name.lower() for name in names)
        clashing = [i for i, name in enumerate(names) if counts[name.lower()] > 1]
        if not any(depths[i] < len(folders[i].parts) for i in clashing):
            break
        for i in clashing:
            depths[i] += 1
    for i in clashing:  # Their paths differ in nothing that a name can hold.
        names[i] = f"{_name(folders[i], 1, reserved)}.{i + 1}"
    return names


def _name(folder: Path, depth: int, reserved: Collection[str]) -> str:
    """The folder's name, after that of its parent `depth` - 1 levels up."""
    parts = [folder.parts[-depth:][0], folder.name] if depth > 1 else [folder.name]
    safe = (re.sub(r"[^\w-]+", "_", part).strip("_-")[:MAX_NAME_PART] for part in parts)
    name = "-".join(filter(None, safe)) or "tasks"
    return f"{CUSTOM}-{name}" if name.lower().replace("-", "_") in {*reserved, CUSTOM} else name


def _states_of(bddl: Path) -> Path:
    """The init states beside the file, or in the `init_files` beside a `bddl_files` above it."""
    places = []
    for file in bddl, bddl.resolve():
        roots = [folder for folder in file.parents if folder.name == "bddl_files"]
        places += [file, *(root.with_name("init_files") / file.relative_to(root) for root in roots)]
    files = [place.with_suffix(suffix) for suffix in STATE_SUFFIXES for place in places]
    return next(filter(Path.is_file, files), files[0])
