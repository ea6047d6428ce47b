"""How much memory new processes may take, on the machine and within its container or Slurm job."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")
FILES = {  # The file of the limit, then the entries of memory.stat that cannot be reclaimed.
    "": ("memory.max", "anon", "shmem"),
    "memory": ("memory.limit_in_bytes", "total_rss", "total_shmem"),
}


def free_memory() -> int:
    """Bytes. Files that the kernel has cached count as free."""
    return min([psutil.virtual_memory().available, *_free_in_cgroups()])


def _free_in_cgroups() -> Iterator[int]:
    """What each control group above this process leaves of its limit, in cgroups v2 and v1."""
    lines = MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if controllers not in FILES:
            continue
        limit, *used = FILES[controllers]
        relative = PurePosixPath(group.lstrip("/"))
        for folder in (CGROUPS / controllers / one for one in (relative, *relative.parents)):
            with suppress(OSError, ValueError):  # A group without a limit has no file, or "max".
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield int((folder / limit).read_text()) - sum(int(counts.get(n, 0)) for n in used)
