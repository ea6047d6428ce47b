"""One task's demos while they are being recorded: which attempt is next, and what is on disk."""

import shutil
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from affordwire.errors import AffordwireError
from affordwire.files import atomic
from affordwire.scripted.attempts import FIRST_SCENE, Attempt, Demonstrator
from affordwire.scripted.demo_file import FRESH_START, read_demos, write_demos
from affordwire.sim.episode import Episode

FAILURES_ALLOWED, FAILURES_PER_DEMO = 12, 4
"""A task is given up after this many failures, and this many more for each success."""
SAVE_SECONDS = 30.0


class TaskProgress:
    """Demo k is the k-th attempt that succeeds, in whatever order the attempts finish.

    Args:
        first: The episode of the task's first attempt.
        path: The task's file. The demos that it holds are kept.
        wanted: How many demos it should hold.
        start: Where the demos start, if at a takeover.

    Raises:
        AffordwireError: If `path` holds demos of another origin, or made with other settings.
    """

    def __init__(self, first: Episode, path: Path, wanted: int, start: str = FRESH_START) -> None:
        self.path, self.refusal = path, ""
        self._first, self.wanted, self._start = first, wanted, start
        self._unfinished = path.with_name(f".{path.name}.unfinished")
        stored = read_demos(path, first, start)
        self.damaged, self.count = stored.damaged, len(stored.demos)
        self._check_bddl_copy()
        up_to_date = not self.damaged and stored.instruction == first.task.instruction
        self.finished = up_to_date and self.count >= wanted
        if not self.finished:
            with suppress(AffordwireError):  # It is left from a run with other settings.
                begun = read_demos(self._unfinished, first, start)
                stored = begun if len(begun.demos) > self.count else stored
        self._demos = [] if self.finished else stored.demos
        self._environment_name = stored.environment_name
        self._early: dict[int, Attempt] = {}
        self._saved_at = time.monotonic()
        self._issued = self._judged = self._attempts_made() if self.missing else 0

    @property
    def missing(self) -> int:
        return 0 if self.finished else max(0, self.wanted - len(self._demos))

    @property
    def underway(self) -> int:
        """Attempts that have been handed out, and may yet give a demo."""
        failed = sum(attempt.demo is None for attempt in self._early.values())
        return self._issued - self._judged - failed

    def next_episode(self) -> Episode:
        self._issued += 1
        return self._episode(self._issued - 1)

    def add(self, attempt: Attempt) -> None:
        """Take an attempt's result, and write the file once it is complete."""
        self._early[attempt.episode.trial - FIRST_SCENE] = attempt
        while self.missing and self._judged in self._early:
            self._judge(self._early.pop(self._judged))
        if self.missing and self._demos and time.monotonic() - self._saved_at > SAVE_SECONDS:
            self._write(self._unfinished)
        self.save()

    def save(self) -> None:
        """Write the task's file if it has all its demos, with a user's BDDL file beside it."""
        if self.missing or self.refusal:
            return
        if not self.finished:
            if self.damaged:
                self.path.replace(self.path.with_name(f"{self.path.name}.damaged"))
            self._write(self.path)
            self.count = len(self._demos)
            self._finish()
        if self._bddl_copy_differs():
            with atomic(self._bddl_copy) as scratch:
                shutil.copyfile(self._first.task.bddl, scratch)

    def _judge(self, attempt: Attempt) -> None:
        if attempt.demo:
            attempt.demo.attributes["attempt"] = self._judged
            self._demos.append(attempt.demo)
            self._environment_name = attempt.environment_name
        self._judged += 1
        self.refusal = attempt.refusal
        if self._judged >= _attempts_allowed(len(self._demos)):
            self.refusal = (
                f"{self._first.task.name} is beyond the scripted demonstrator, which succeeded in "
                f"{len(self._demos)} of {self._judged} scenes: choose other --tasks."
            )
        if self.refusal:
            self._finish()

    def _finish(self) -> None:
        self.finished, self._demos, self._early = True, [], {}
        self._unfinished.unlink(missing_ok=True)

    def _write(self, path: Path) -> None:
        write_demos(path, self._first, self._start, self._demos, self._environment_name)
        self._saved_at = time.monotonic()

    def _episode(self, attempt: int) -> Episode:
        return replace(self._first, trial=FIRST_SCENE + attempt)

    def _attempts_made(self) -> int:
        """Format 1 does not say which attempt gave a demo, so that is found from its scene."""
        attempts, demonstrator = 0, Demonstrator()
        for number, demo in enumerate(self._demos):
            if "attempt" not in demo.attributes:
                episodes = [self._episode(k) for k in range(attempts, _attempts_allowed(number))]
                if not (episode := demonstrator.identify(demo, episodes)):
                    raise AffordwireError(
                        f"{self.path} holds other demos: these settings do not give the scene of "
                        f"its demo_{number}, so it cannot be added to. Choose another --out."
                    )
                demo.attributes["attempt"] = episode.trial - FIRST_SCENE
            attempts = int(demo.attributes["attempt"]) + 1
        return attempts

    @property
    def _bddl_copy(self) -> Path:
        return self.path.with_name(self._first.task.bddl.name)

    def _bddl_copy_differs(self) -> bool:
        task, copy = self._first.task, self._bddl_copy
        return not task.stock and (not copy.exists() or copy.read_bytes() != task.bddl.read_bytes())

    def _check_bddl_copy(self) -> None:
        """Only the copy that came with earlier demos may be replaced."""
        if not self.path.exists() and self._bddl_copy.exists() and self._bddl_copy_differs():
            raise AffordwireError(
                f"{self._bddl_copy} exists, and differs from {self._first.task.bddl}, which "
                "would be copied there. Move it, or choose another --out."
            )


def _attempts_allowed(successes: int) -> int:
    return successes + FAILURES_ALLOWED + FAILURES_PER_DEMO * successes
