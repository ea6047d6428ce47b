"""Cutting a demo into stages, each with one target: the next thing that the gripper touches.

A held object counts as part of the gripper. Only contacts and motion decide, never the goal.
"""

from dataclasses import dataclass

import numpy as np

from affordwire.data.contacts import Bout, Contacts, Touch
from affordwire.sim.replay import Replay


@dataclass(frozen=True)
class Stage:
    target: Touch
    end: int
    """The frame after its last. It begins where the previous stage ends."""


def find_stages(replay: Replay) -> list[Stage]:
    """The demo's stages in order; none if the gripper handles nothing. The last runs to the end."""
    contacts = Contacts(replay)
    spans: list[tuple[Touch, int]] = []
    for bout in _handlings(contacts):
        touch, release = contacts.first_touch(bout), int(bout.frames[-1]) + 1
        if landing := contacts.landing(bout):
            grasp = max(contacts.grasp_frame(bout, landing), touch.frame + 1)
            spans += [(touch, grasp), (landing, max(release, landing.frame))]
        else:
            spans.append((touch, release))

    stages: list[Stage] = []
    for target, end in reversed(spans):  # Where two overlap, the later one keeps a frame at least.
        stages.append(
            Stage(target, min(end, stages[-1].end - 1) if stages else len(replay.positions))
        )
    return stages[::-1]


def _handlings(contacts: Contacts) -> list[Bout]:
    """One bout for each time that a thing is handled. Fumbles and nudges join their neighbour."""
    handlings: list[Bout] = []
    for bout in _deliberate(contacts):
        if handlings and handlings[-1].mover == bout.mover:
            earlier = handlings[-1]
            if not (contacts.changes_support(earlier) and contacts.changes_support(bout)):
                bout = Bout(bout.mover, np.concatenate([handlings.pop().frames, bout.frames]))
        handlings.append(bout)
    return handlings


def _deliberate(contacts: Contacts) -> list[Bout]:
    """The bouts that move something, less those made in passing during a longer one."""
    lasting = sorted(contacts.lasting_bouts(), key=lambda bout: -len(bout.frames))
    chosen: list[Bout] = []
    for bout in list(filter(contacts.moves, lasting)) or lasting[:1]:
        during = [(bout.frames >= c.frames[0]) & (bout.frames <= c.frames[-1]) for c in chosen]
        if np.sum(during) < len(bout.frames) / 2:
            chosen.append(bout)
    return sorted(chosen, key=lambda bout: bout.frames[0])
