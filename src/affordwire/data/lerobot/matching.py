"""Finding, by its actions alone, the demo that an episode of a conversion was made from."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import xxhash
from jaxtyping import Float, Int

from affordwire.data.actions import noops
from affordwire.data.demos import DemoFile, read_recording


@dataclass(frozen=True)
class Match:
    file: DemoFile
    demo: str
    frames: Int[np.ndarray, " row"]
    """The demo's frame for each of the episode's rows."""


class DemoIndex:
    """Demos by their motion, both whole and with the no-ops dropped as OpenVLA drops them."""

    def __init__(self, files: Iterable[DemoFile]) -> None:
        self._matches: dict[bytes, dict[bytes, Match]] = defaultdict(dict)
        for file, name in ((one, name) for one in files for name in one.names):
            recording = read_recording(file, name)
            # Copies of one demo count once.
            content = xxhash.xxh3_128_digest(recording.states.tobytes())
            everything = np.arange(len(recording.actions))
            for frames in everything[~noops(recording.executed)], everything:
                self._matches[_motion(recording.actions[frames])][content] = Match(
                    file, name, frames
                )

    def find(self, actions: Float[np.ndarray, "row 7"]) -> Match | str:
        """The one demo with these actions, or else why there is none."""
        match list(self._matches.get(_motion(actions), {}).values()):
            case []:
                return "no demo has its actions"
            case [only]:
                return only
        return "several demos have its actions"


def _motion(actions: np.ndarray) -> bytes:
    """A hash of the arm's commands. Conversions differ in how they write the gripper's."""
    return xxhash.xxh3_128_digest((actions[:, :6].astype(np.float32).clip(-1, 1) + 0).tobytes())
