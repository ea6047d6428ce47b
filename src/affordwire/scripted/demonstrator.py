"""The scripted demonstrator: it reads a task's goal, and uses a skill for each condition."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from affordwire.errors import AffordwireError
from affordwire.scripted.arm import Actions, Arm
from affordwire.scripted.grasping import NoGraspError
from affordwire.scripted.pick_and_place import pick_and_place
from affordwire.scripted.turn_knob import turn_knob
from affordwire.sim.environment import Environment
from affordwire.sim.oracle import plan
from affordwire.sim.world import World

SKILLS = {"on": pick_and_place, "in": pick_and_place, "turnon": turn_knob}
"""The skill that makes each BDDL predicate hold."""


@dataclass(frozen=True)
class Recording:
    """`states[t]` is the simulator just before `actions[t]`."""

    states: Float[np.ndarray, "frame state"]
    actions: Float[np.ndarray, "frame 7"]


def check_scriptable(environment: Environment) -> None:
    """Raise an `AffordwireError` if the task's goal needs a skill that the demonstrator lacks."""
    for predicate, *names in environment.goal:
        if predicate not in SKILLS or environment.has_drawer(names[-1]):
            raise AffordwireError(
                f"{environment.task.name} needs a drawer, a door or switching off. The scripted "
                "demonstrator only picks, places and turns the stove on: choose other --tasks."
            )


def demonstrate(world: World, random: np.random.Generator) -> Recording | None:
    """Act out the task in a world that has just started.

    Args:
        world: A world whose task passes `check_scriptable`.
        random: Draws the noise on the waypoints.

    Returns:
        The demo, or None unless the goal holds in its last state and within the step limit.
    """
    states: list[np.ndarray] = []
    actions, solved = [], False
    try:
        for action in _script(Arm(world.environment, random)):
            if len(states) == world.task.max_steps:
                return None
            states.append(world.snapshot())
            actions.append(action)
            solved = world.environment.succeeded()
            world.step(action)
    except NoGraspError:
        return None
    return Recording(np.array(states), np.array(actions)) if solved else None


def _script(arm: Arm) -> Actions:
    for predicate, *names in plan(arm.environment):
        if not arm.environment.holds([predicate, *names]):
            yield from SKILLS[predicate](arm, *names)  # type: ignore[operator]
