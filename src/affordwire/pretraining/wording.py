"""Instructions that are true of a scene, each with the world points of the things that it names."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from affordwire.scripted.agenda import Condition, ordered_goal
from affordwire.scripted.poses import Point
from affordwire.sim.environment import Environment
from affordwire.sim.oracle import handle_point
from affordwire.sim.problem import PLACING

NOUNS = {
    "akita_black_bowl": "black bowl",
    "black_book": "book",
    "chefmate_8_frypan": "frying pan",
    "cookies": "cookie box",
    "desk_caddy": "caddy",
    "flat_stove": "stove",
    "glazed_rim_porcelain_ramekin": "ramekin",
    "new_salad_dressing": "salad dressing",
    "porcelain_mug": "white mug",
    "red_coffee_mug": "red mug",
    "white_cabinet": "cabinet",
    "white_yellow_mug": "yellow and white mug",
    "wine_rack": "rack",
    "wooden_tray": "tray",
    "wooden_two_layer_shelf": "shelf",
    "yellow_book": "book",
}
"""What LIBERO's instructions call a type of thing, where that is not the type's name."""
CONTAINERS = ("basket", "caddy", "microwave", "tray")
TEMPLATES = "pick up the {} and place it {} the {}", "put the {} {} the {}"
ON, NEXT_TO, BETWEEN, CLEARLY = 0.05, 0.18, 0.04, 0.08
"""Metres between centres within which each relation holds, and beyond which it plainly fails."""


@dataclass(frozen=True)
class Caption:
    text: str
    points: list[Point]


def things(environment: Environment) -> dict[str, str]:
    """The type of each object and fixture, the table aside."""
    problem = environment.problem
    placed = problem.places.keys() & environment.stock.obj_body_id.keys()
    return {name: kind for name, kind in problem.objects + problem.fixtures if name in placed}


def centre(environment: Environment, name: str) -> Point:
    """A loose object's centre of mass, or else where LIBERO has the fixture or the region."""
    if name in dict(environment.problem.objects):
        return environment.data.xipos[environment.body(name)].copy()
    return environment.position(name)


def goal_points(environment: Environment, condition: Condition) -> list[Point]:
    """A condition's object and its place, and then the handle that it needs, if any."""
    verb, *names = condition
    points = [centre(environment, name) for name in names if verb in PLACING]
    if verb != "on" and (part := environment.moving_part(names[-1])):
        points.append(handle_point(environment, part))
    return points or [centre(environment, names[0])]


def own_caption(environment: Environment) -> Caption:
    """The task's instruction. What is carried and where it goes come first, and handles last."""
    goal = sorted(ordered_goal(environment), key=lambda condition: condition[0] not in PLACING)
    points = [point for condition in goal for point in goal_points(environment, condition)]
    return Caption(environment.task.instruction, points)


def new_caption(environment: Environment, random: np.random.Generator) -> Caption | None:
    """An instruction to move any object to any other thing. None if words single out no pair."""
    nouns = {n: NOUNS.get(k, k.replace("_", " ")) for n, k in things(environment).items()}
    centres = {name: centre(environment, name) for name in nouns}
    unique = [name for name in nouns if list(nouns.values()).count(nouns[name]) == 1]
    choices = [
        (name, phrase, place)
        for name, _ in environment.problem.objects
        if name in nouns
        for phrase in _phrases(name, nouns, centres, unique)
        for place in unique
        if nouns[place] not in phrase
    ]
    if not choices:
        return None
    name, phrase, place = choices[random.integers(len(choices))]
    preposition = "in" if nouns[place] in CONTAINERS else "on"
    text = random.choice(TEMPLATES).format(phrase, preposition, nouns[place])
    return Caption(text, [centres[name], centres[place]])


def _phrases(
    name: str, nouns: dict[str, str], centres: dict[str, Point], unique: list[str]
) -> Iterator[str]:
    """The ways to say which object is meant, by its noun alone or by a relation."""
    twins = [other for other in nouns if other != name and nouns[other] == nouns[name]]

    def is_only_one_within(metres: float, point: Point) -> bool:
        own, *others = (np.linalg.norm((centres[one] - point)[:2]) for one in (name, *twins))
        return bool(own < metres and all(other > own + CLEARLY for other in others))

    if not twins:
        yield nouns[name]
    landmarks = [other for other in unique if other != name]
    for other in landmarks:
        if is_only_one_within(ON, centres[other]):
            if centres[name][2] > centres[other][2]:
                yield f"{nouns[name]} on the {nouns[other]}"
        elif is_only_one_within(NEXT_TO, centres[other]):
            yield f"{nouns[name]} next to the {nouns[other]}"
    for first, second in combinations(landmarks, 2):
        apart = np.linalg.norm((centres[first] - centres[second])[:2])
        middle = (centres[first] + centres[second]) / 2
        if NEXT_TO < apart < 2 * NEXT_TO and is_only_one_within(BETWEEN, middle):
            yield f"{nouns[name]} between the {nouns[first]} and the {nouns[second]}"
