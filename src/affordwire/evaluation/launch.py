"""Which ranks of one torchrun command have reached an evaluation's folder."""

import os
from pathlib import Path

from affordwire.files import read_json, write_json
from affordwire.workers import ranks


class Launch:
    """Tells episodes that this torchrun command's other ranks have just run from older ones."""

    def __init__(self, folder: Path) -> None:
        self._path, (self._rank, self._count) = folder / ".launch.json", ranks()
        self._name = f"{os.environ.get('TORCHELASTIC_RUN_ID')} of {self._count}"
        last = read_json(self._path, "Delete it.") if self._path.exists() else {}
        self._joined: list[int] = last.get(self._name, [])

    def is_under_way(self) -> bool:
        """Two launches can have one name, but each rank joins a launch only once."""
        return bool(self._joined) and self._rank not in self._joined

    def join(self) -> None:
        if self._count > 1:
            earlier = self._joined if self.is_under_way() else []
            write_json(self._path, {self._name: [*earlier, self._rank]})
