"""What to do next, told from the goal and the present state alone."""

import numpy as np

from affordwire.scripted.joints import Joint
from affordwire.sim.environment import Environment
from affordwire.sim.oracle import held_body, plan
from affordwire.sim.problem import PLACING

Condition = list[str]
"""A predicate and its arguments, such as ["on", "akita_black_bowl_1", "plate_1"]."""

OPEN_ENOUGH = {True: 0.75, False: 0.55}
"""The share of its range from which a drawer, and a door, lets things be put in."""


def next_condition(environment: Environment) -> Condition | None:
    """The condition to bring about now. None once the goal holds and the hand has let go."""
    held = held_body(environment)

    def is_in_hand(condition: Condition) -> bool:
        return condition[0] in PLACING and environment.body(condition[1]) == held

    waiting = [
        one for one in ordered_goal(environment) if is_in_hand(one) or not environment.holds(one)
    ]
    ready = [one for one in waiting if not any(_needs(environment, one, w) for w in waiting)]
    # An open drawer would be in the way of what is done next.
    ready.sort(key=lambda one: (not is_in_hand(one), one[0] != "close"))
    condition = next(iter(ready or waiting), None)
    if condition and condition[0] == "in" and _is_shut(environment, condition[2]):
        return ["open", condition[2]]
    return condition


def ordered_goal(environment: Environment) -> list[Condition]:
    """The goal's conditions in a workable order. A camera must be able to tell what comes first.

    So of look-alikes that go to one place, the one that is nearest to it does.
    """
    goal, kinds = plan(environment), dict[str, str](environment.problem.objects)
    alike = [[verb, kinds.get(name, name), *place] for verb, name, *place in goal]

    def order(number: int) -> tuple[int, float]:
        _, name, *place = goal[number]
        way = environment.position(name) - environment.position(place[0]) if place else 0.0
        return alike.index(alike[number]), float(np.linalg.norm(way))

    return [goal[number] for number in sorted(range(len(goal)), key=order)]


def _needs(environment: Environment, condition: Condition, other: Condition) -> bool:
    """Whether `other` must come first: a stack is built where it stays, and a drawer is filled."""
    if other[0] not in PLACING:
        return False
    if condition[0] in PLACING:
        return environment.problem.owner(condition[2]) == other[1]
    fills = other[0] == "in" and condition[0] == "close"
    return fills and environment.moving_part(other[2]) == environment.moving_part(condition[1])


def _is_shut(environment: Environment, place: str) -> bool:
    if not environment.moving_part(place):
        return False
    joint = Joint(environment, place)
    return joint.value / joint.open < OPEN_ENOUGH[bool(joint.slides)]
