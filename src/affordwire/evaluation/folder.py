"""An evaluation's folder, which any number of processes with one protocol may fill together."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from affordwire.errors import AffordwireError
from affordwire.evaluation.job import Result
from affordwire.evaluation.launch import Launch
from affordwire.evaluation.protocol import PROTOCOL, Protocol, conflicts, read_protocol
from affordwire.evaluation.records import (
    EPISODES,
    SUMMARY,
    Key,
    Outcome,
    conflicting,
    episode_name,
    parse_outcome,
    summarise,
    to_lines,
)
from affordwire.files import atomic, remove_partials, write_json


class ResultsFolder:
    """Holds the finished episodes. A process claims an episode before it runs it."""

    def __init__(self, path: Path, protocol: Protocol, resume: bool = False) -> None:
        self.path, self.protocol = path, protocol
        self.finished: dict[Key, Outcome] = {}
        self._claims: dict[Key, FileLock] = {}
        self._read = b""
        self._recorded: tuple[str, tuple | None] | None = None
        self._lock = FileLock(path / ".episodes.lock")
        self._sole_use = FileLock(path / ".unidentified.lock")
        path.mkdir(parents=True, exist_ok=True)
        with self._synchronised():
            self._check_owner(resume)
        for folder in path, path / "actions", path / "videos":
            remove_partials(folder)

    def claim(self, key: Key) -> bool:
        """Whether the episode is this process's to run: not finished, and not running elsewhere."""
        lock = FileLock(self.path / ".running" / episode_name(key))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return False
        self._claims[key] = lock
        self.refresh()
        if key in self.finished:
            self._release(key)
            return False
        for stale in self.path.glob(f"videos/{glob.escape(episode_name(key))}-*"):
            stale.unlink()  # From an attempt that was killed before it was recorded.
        return True

    def has_format_1_episodes(self) -> bool:
        return any(outcome.progress is None for outcome in self.finished.values())

    def refresh(self) -> None:
        """Learn what the other processes have finished."""
        with self._synchronised():
            pass

    def add(self, result: Result) -> None:
        outcome = result.outcome
        with self._synchronised():
            self._record_protocol(result.renderer)
            (self.path / SUMMARY).unlink(missing_ok=True)
            with atomic(outcome.actions(self.path)) as scratch:
                np.savez(scratch, actions=result.actions)
            with (self.path / EPISODES).open("ab") as file:
                unended = self._read and not self._read.endswith(b"\n")
                file.write(b"\n" * bool(unended) + to_lines([outcome]))
                file.flush()
                os.fsync(file.fileno())
        self.finished[outcome.key] = outcome
        self._release(outcome.key)

    def conclude(self) -> dict[str, Any]:
        """Sort the episodes, which are all finished, and write their summary."""
        with self._synchronised():
            outcomes = [self.finished[key] for key in sorted(self.finished)]
            self._require_same(stored := read_protocol(self.path))
            if stored.missing != self.protocol.missing:
                stored = replace(stored, missing=self.protocol.missing)
                write_json(self.path / PROTOCOL, stored.to_json())
            summary = summarise(outcomes, stored)
            self._rewrite(outcomes)
            write_json(self.path / SUMMARY, summary)
        return summary

    def close(self) -> None:
        for key in list(self._claims):
            self._release(key)
        self._sole_use.release()

    def _release(self, key: Key) -> None:
        if lock := self._claims.pop(key, None):
            if key in self.finished:  # Whoever locks a new file of this name finds it finished.
                Path(lock.lock_file).unlink(missing_ok=True)
            lock.release()

    @contextmanager
    def _synchronised(self) -> Iterator[None]:
        """Hold the folder's lock, with all its lines read. A damaged line's episode runs again."""
        with self._lock:
            path = self.path / EPISODES
            content = path.read_bytes() if path.exists() else b""
            known = len(self._read) if content.startswith(self._read) else 0
            lines = [line for line in content[known:].split(b"\n") if line.strip()]
            outcomes = [one for one in map(parse_outcome, lines) if one and self._belongs(one)]
            disputed = conflicting(outcomes)
            outcomes = [outcome for outcome in outcomes if outcome.key not in disputed]
            self.finished |= {outcome.key: outcome for outcome in outcomes}
            self._read, self._damaged = content, len(outcomes) < len(lines)
            yield

    def _belongs(self, outcome: Outcome) -> bool:
        task = self.protocol.tasks.get(f"{outcome.suite}/{outcome.task_index}")
        return task is not None and 0 <= outcome.trial < self.protocol.trials

    def _rewrite(self, outcomes: list[Outcome]) -> None:
        if (content := to_lines(outcomes)) != self._read:
            with atomic(self.path / EPISODES) as scratch:
                scratch.write_bytes(content)
            self._read = content

    def _check_owner(self, resume: bool) -> None:
        if (self.path / PROTOCOL).exists():
            self._require_same(read_protocol(self.path))
        elif (self.path / EPISODES).exists() or (self.path / SUMMARY).exists():
            raise AffordwireError(
                f"{self.path} holds results without a {PROTOCOL}, so they cannot be resumed. "
                "Choose another --out."
            )
        launch = Launch(self.path)
        if self.protocol.policy.fingerprint is None and not (resume or launch.is_under_way()):
            self._require_unused()
        launch.join()
        if self._damaged:
            self._rewrite(list(self.finished.values()))

    def _require_unused(self) -> None:
        """Without a fingerprint, any other command's episodes may be another policy's."""
        doubt = (
            "and this policy gives no fingerprint, so nothing shows that they are its own. Choose "
            "another --out, or add --resume if it is the same policy."
        )
        if self.finished:
            raise AffordwireError(f"{self.path} holds {len(self.finished)} episodes, {doubt}")
        try:
            self._sole_use.acquire(blocking=False)
        except Timeout:
            raise AffordwireError(
                f"another command is running episodes in {self.path}, {doubt}"
            ) from None

    def _require_same(self, found: Protocol) -> None:
        if changes := conflicts(found, self.protocol):
            raise AffordwireError(
                f"{self.path} was made with other settings ({'; '.join(changes[:5])}). Repeat "
                "those to resume it, or choose another --out. Trials and tasks can be added."
            )

    def _record_protocol(self, renderer: str) -> None:
        """The first new episode writes the protocol: a run that got none changes nothing."""
        if self._recorded == (renderer, _stamp(self.path / PROTOCOL)):
            return  # With LIBERO-plus's 10,030 tasks, reading it takes as long as an episode.
        self._update_protocol(renderer)
        self._recorded = renderer, _stamp(self.path / PROTOCOL)

    def _update_protocol(self, renderer: str) -> None:
        wanted = replace(self.protocol, renderer=renderer)
        if (self.path / PROTOCOL).exists():
            self._require_same(found := read_protocol(self.path))
            if found.renderer not in (None, renderer):
                raise AffordwireError(
                    f"the episodes in {self.path} were rendered by {found.renderer}, and this "
                    f"machine has {renderer}. Resume on a machine like the first, or choose "
                    "another --out."
                )
            unrecorded = found.unrecorded_episodes if found.renderer else len(self.finished)
            wanted = replace(wanted, policy=found.policy, unrecorded_episodes=unrecorded)
            if wanted == found:
                return
        write_json(self.path / PROTOCOL, wanted.to_json())


def _stamp(path: Path) -> tuple[int, int, int] | None:
    """Changes whenever the file is replaced or edited."""
    status = path.stat() if path.exists() else None
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status else None
