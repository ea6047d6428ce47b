"""The user's files that shape a task's scene beyond its BDDL file: modules, XML and meshes."""

import re
import sys
import sysconfig
from collections.abc import Sequence
from functools import cache
from html import unescape
from pathlib import Path

import xxhash

from affordwire.sim.environment import Environment
from affordwire.sim.episode import Task
from affordwire.sim.recorded import ASSET_PATH, own_assets
from affordwire.sim.stock import import_modules, libero_envs

INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def hash_own_files(task: Task) -> bytes:
    """A hash of their contents, wherever they lie. Call it in a process of its own."""
    sources = _sources(task.modules)
    xml = Environment(task, visuals=False).xml
    digest = xxhash.xxh3_128(re.sub(ASSET_PATH, lambda f: Path(unescape(f[2])).name, xml).encode())
    for path in [*sources, *own_assets(xml, Path())]:
        digest.update(xxhash.xxh3_128_digest(path.read_bytes()))
    return digest.digest()


@cache
def _sources(modules: Sequence[str]) -> list[Path]:
    """The modules' files, and those that they import, other than installed libraries."""
    libero_envs()
    before = set(sys.modules)
    import_modules(modules)
    named = {module.partition(".")[0] for module in modules}
    files = {name: vars(sys.modules[name]).get("__file__") for name in sys.modules.keys() - before}
    return [
        Path(file)
        for name, file in sorted(files.items())
        if file
        and (name.partition(".")[0] in named or not file.startswith(INSTALLED))
        and not name.startswith("affordwire.")
        and Path(file).is_file()
    ]
