"""An evaluation's folder: its protocol, a line for each finished episode, and the summary."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from filelock import FileLock

from affordwire.errors import AffordwireError
from affordwire.evaluation.statistics import tally
from affordwire.files import atomic, claim, read_json, write_json

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Outcome:
    """One line of `episodes.jsonl`."""

    suite: str
    task: str
    task_index: int
    trial: int
    success: bool
    steps: int

    @property
    def key(self) -> tuple[str, int, int]:
        return self.suite, self.task_index, self.trial

    def video(self, folder: Path) -> Path:
        """Where the episode's video is, if it was filmed. Its filmstrip has the suffix `.jpg`."""
        ending = "success" if self.success else "failure"
        return folder / f"videos/{self.suite}-task{self.task_index}-trial{self.trial}-{ending}.mp4"


class Records:
    """Writes the folder. Any number of processes that share its protocol may do so at once."""

    def __init__(self, folder: Path, protocol: dict[str, Any]) -> None:
        self.folder, self.protocol = folder, {"format_version": FORMAT_VERSION} | protocol
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(folder / ".episodes.lock")
        with self._lock:
            if (folder / "protocol.json").exists():
                claim(folder / "protocol.json", self.protocol)
            elif (folder / "episodes.jsonl").exists() or (folder / "summary.json").exists():
                raise AffordwireError(
                    f"{folder} holds results without a protocol.json, so they cannot be resumed. "
                    "Choose another --out."
                )

    def read(self) -> list[Outcome]:
        with self._lock:
            return read_outcomes(self.folder)

    def add(self, outcome: Outcome) -> None:
        # The first episode claims the folder: a run that never got one leaves it free.
        with self._lock:
            claim(self.folder / "protocol.json", self.protocol)
            with (self.folder / "episodes.jsonl").open("a+b") as file:
                file.seek(max(0, file.tell() - 1))
                if file.read(1) not in (b"", b"\n"):
                    file.seek(0)
                    file.truncate(file.read().rfind(b"\n") + 1)
                file.write(_lines([outcome]))
                file.flush()
                os.fsync(file.fileno())

    def conclude(self) -> dict[str, Any]:
        """The summary so far. Only a complete one is written, and its episodes are then sorted."""
        with self._lock:
            outcomes = read_outcomes(self.folder)
            summary = summarise(outcomes, self.protocol)
            if summary["complete"]:
                with atomic(self.folder / "episodes.jsonl") as scratch:
                    scratch.write_bytes(_lines(outcomes))
                write_json(self.folder / "summary.json", summary)
        return summary


def read_outcomes(folder: Path) -> list[Outcome]:
    """The finished episodes in order. A last line that a kill or a full disk cut short is not."""
    path = folder / "episodes.jsonl"
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    outcomes = {}
    for number, line in enumerate(lines, start=1):
        try:
            outcome = Outcome(**json.loads(line))
        except (ValueError, TypeError) as error:
            raise AffordwireError(
                f"Line {number} of {path} is damaged. Delete it, and that episode will run again."
            ) from error
        outcomes[outcome.key] = outcome
    return [outcomes[key] for key in sorted(outcomes)]


def read_versioned(path: Path) -> dict[str, Any]:
    """A JSON record of results, unless a later affordwire wrote it."""
    record = read_json(path)
    version = record.get("format_version") if isinstance(record, dict) else None
    if version not in range(1, FORMAT_VERSION + 1):
        raise AffordwireError(
            f"{path} has results format {version}, and this affordwire reads up to "
            f"{FORMAT_VERSION}. If affordwire wrote it, upgrade affordwire."
        )
    return record


def summarise(outcomes: list[Outcome], protocol: dict[str, Any]) -> dict[str, Any]:
    suites = {}
    for suite, members in groupby(outcomes, lambda outcome: outcome.suite):
        tasks = {
            task: [outcome.success for outcome in trials]
            for task, trials in groupby(members, lambda outcome: (outcome.task_index, outcome.task))
        }
        suites[suite] = tally([success for trials in tasks.values() for success in trials]) | {
            "tasks": [
                {"task": name, "task_index": index} | tally(trials)
                for (index, name), trials in tasks.items()
            ]
        }
    return {
        "format_version": FORMAT_VERSION,
        "complete": len(outcomes) == len(protocol["tasks"]) * protocol["trials"],
        **tally([outcome.success for outcome in outcomes]),
        "suites": suites,
        "protocol": protocol,
    }


def _lines(outcomes: Iterable[Outcome]) -> bytes:
    return "".join(json.dumps(asdict(outcome)) + "\n" for outcome in outcomes).encode()
