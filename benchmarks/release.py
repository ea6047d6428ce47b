"""The first release's code, as a baseline that runs with today's installed libraries."""

import io
import os
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

RELEASE = "89161e7"
REPOSITORY = Path(__file__).parent.parent


@contextmanager
def release() -> Iterator[dict[str, str]]:
    """Environment variables under which a Python process imports the release's `affordwire`.

    Its code is taken from this clone's history into a temporary folder. Numba's cache there is
    empty at first, so run the baseline once before timing anything that it compiles.
    """
    command = ["git", "-C", str(REPOSITORY), "archive", RELEASE, "src"]
    archive = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        yield {**os.environ, "PYTHONPATH": str(Path(folder, "src"))}
