"""The scripted demonstrator: it reads a task's goal, and uses a skill for each condition."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
from jaxtyping import Float

from affordwire.errors import AffordwireError
from affordwire.scripted.agenda import next_condition
from affordwire.scripted.arm import Actions, Arm
from affordwire.scripted.choice import NoWayError
from affordwire.scripted.pick_and_place import pick_and_place
from affordwire.scripted.poses import UP
from affordwire.scripted.pull_open import pull_open
from affordwire.scripted.push_object import is_for_pushing, push_object
from affordwire.scripted.push_shut import push_shut
from affordwire.scripted.turn_knob import turn_off, turn_on
from affordwire.sim.environment import Environment
from affordwire.sim.world import World

SPARE_SKILLS = 3
"""Skills that an attempt may begin beyond one for each condition: to open things, and to retry."""


def move_object(arm: Arm, name: str, place: str) -> Actions:
    skill = push_object if is_for_pushing(arm.environment, name, place) else pick_and_place
    return skill(arm, name, place)


SKILLS: dict[str, Callable[..., Actions]] = {
    "on": move_object,
    "in": move_object,
    "open": pull_open,
    "close": push_shut,
    "turnon": turn_on,
    "turnoff": turn_off,
}
"""The skill that makes each BDDL predicate hold."""


@dataclass(frozen=True)
class Recording:
    """`states[t]` is the simulator just before `actions[t]`."""

    states: Float[np.ndarray, "frame state"]
    actions: Float[np.ndarray, "frame 7"]
    final_state: Float[np.ndarray, " state"]


def check_scriptable(environment: Environment) -> None:
    """Raise an `AffordwireError` if the task's goal needs a skill that the demonstrator lacks."""
    for predicate, *_ in environment.goal:
        if predicate not in SKILLS:
            raise AffordwireError(
                f"{environment.task.name} has {predicate.title()} in its goal. The scripted "
                f"demonstrator knows {', '.join(map(str.title, SKILLS))}: choose other --tasks."
            )


def demonstrate(world: World, random: np.random.Generator) -> Recording | None:
    """Act out the task from whatever state the world is in.

    Args:
        world: A world whose task passes `check_scriptable`.
        random: Draws the noise on the waypoints.

    Returns:
        The demo, or None unless the goal is reached within the step limit. It ends with the last
        state in which the goal holds.
    """
    states: list[np.ndarray] = []
    actions, length, solved = [], 0, False
    with suppress(NoWayError):
        for action in islice(script(world.environment, random), world.task.max_steps):
            states.append(world.snapshot())
            actions.append(action)
            length = len(states) if solved else length
            solved = world.step(action)
    if not length:
        return None
    states.append(world.snapshot())
    return Recording(np.array(states[:length]), np.array(actions[:length]), states[length])


def script(environment: Environment, random: np.random.Generator) -> Actions:
    """The demonstrator's actions from the present state on. Step the world with each in turn.

    Raises:
        NoWayError: If a skill finds no grasp or no place.
    """
    arm = Arm(environment, random)
    solved = False
    for _ in range(len(environment.goal) + SPARE_SKILLS):
        if solved or not (condition := next_condition(environment)):
            return
        predicate, *names = condition
        if arm.held not in (None, environment.body(names[0]), *environment.fixtures):
            yield from _set_down(arm)
        for action in SKILLS[predicate](arm, *names):
            yield action
            solved = solved or environment.succeeded()


def _set_down(arm: Arm) -> Actions:
    yield from arm.move(arm.position - 0.4 * UP, tolerance=0.01)
    yield from arm.release()
