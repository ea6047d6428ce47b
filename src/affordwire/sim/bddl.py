"""Reading a task's BDDL file."""

import re
from pathlib import Path

from affordwire.errors import AffordwireError

MAX_BDDL_BYTES = 1 << 20


def read_bddl(bddl: Path) -> str:
    """The text of a task file, less its comments."""
    if bddl.stat().st_size > MAX_BDDL_BYTES:
        raise AffordwireError(f"{bddl} is over the limit of 1 MiB for a BDDL file.")
    return re.sub(r";.*", "", bddl.read_text(encoding="utf-8-sig", errors="replace"))
