"""`--vary layout`: movable objects take new places, and the task stays the same."""

from collections.abc import Iterator
from dataclasses import dataclass

import mujoco
import numpy as np
from jaxtyping import Float

from affordwire.errors import AffordwireError
from affordwire.sim.environment import Environment
from affordwire.sim.robot import ARM_JOINTS, FINGERS
from affordwire.suites.variations.floor_plan import FloorPlan, Rule, corners, region_corners
from affordwire.suites.variations.relations import Relations
from affordwire.suites.variations.workspace import is_visible, workspace_rules

SHIFTS = {1: (0.03, 0.08), 2: (0.06, 0.15), 3: (0.1, 0.25), 4: (0.13, 0.35), 5: (0.16, 0.5)}
"""The least and the greatest distance that an object moves at each level, in metres."""
CANDIDATES = 1500
ROUNDS, ATTEMPTS = 12, 40
EASING = 1.25
"""After a round of attempts in a crowded scene, distances and gaps are eased by this factor."""
REST_SPEED = 0.002
MAX_SLIDE = 0.015
SETTLE_SECONDS, SETTLE_CHECKS = 0.1, 20


@dataclass(frozen=True)
class Layout:
    """Moves each stack of objects over its surface. Fixtures stay, and nothing is turned."""

    level: int = 3
    name: str = "layout"

    def apply(self, environment: Environment, random: np.random.Generator) -> None:
        """Leave the objects at rest in their new places.

        Raises:
            AffordwireError: If no layout keeps the instruction true and every object in reach.
        """
        model, data = environment.model, environment.data
        start = np.empty(mujoco.mj_stateSize(model, mujoco.mjtState.mjSTATE_INTEGRATION))
        mujoco.mj_getState(model, data, start, mujoco.mjtState.mjSTATE_INTEGRATION)
        mujoco.mj_forward(model, data)
        plan = FloorPlan(environment)
        joints = {n: data.joint(environment.stock.get_object(n).joints[-1]) for n in plan.objects}
        for _ in arrangements(environment, plan, self.level, random):
            for name, joint in joints.items():
                joint.qpos[:2] = plan.position(name)
            good = _settle(environment, plan) and _is_sound(environment, plan)
            poses = {name: joint.qpos.copy() for name, joint in joints.items()}
            mujoco.mj_setState(model, data, start, mujoco.mjtState.mjSTATE_INTEGRATION)
            if good:
                for name, joint in joints.items():
                    joint.qpos, joint.qvel = poses[name], 0
                return
        raise AffordwireError(
            f"{environment.task.name} has no layout with every object at rest, in reach and in "
            "view, and the instruction true. Remove some objects, or leave out --vary layout."
        )


def arrangements(
    environment: Environment, plan: FloorPlan, level: int, random: np.random.Generator
) -> Iterator[None]:
    """Set the plan's shifts to one arrangement after another, each of which keeps every rule."""
    relations = Relations(environment, plan)
    freedom = {plan.bases[name]: metres for name, metres in relations.freedom.items()}
    movers = [n for n in plan.objects if plan.bases[n] == n and freedom.get(n) != 0]
    rules = [*relations.rules, *workspace_rules(environment, plan, relations.neighbours)]
    by_movers = [({plan.bases[name] for name in r.names} & set(movers), r) for r in rules]
    on_fixtures = {name: _on_fixture(environment, plan, name, random) for name in movers}
    least, most = SHIFTS[level]
    for easing in EASING ** np.arange(ROUNDS):
        plan.strictness, candidates = 1 / easing, {}
        for name in movers:
            near, far = (0, freedom[name]) if name in freedom else (least / easing, most * easing)
            if (shifts := on_fixtures[name]) is None:
                shifts = _ring(near, far, random)
            own = [rule for moved, rule in by_movers if moved == {name}]
            candidates[name] = _allowed(plan, name, shifts, own)
            if on_fixtures[name] is not None and not len(candidates[name]):
                candidates[name] = np.zeros((1, 2))
        for _ in range(ATTEMPTS):
            # Those with the least room tend to choose first.
            order = sorted(movers, key=lambda n: len(candidates[n]) * random.uniform(0.3, 1))
            for count, name in enumerate(order, start=1):
                placed = set(order[:count])
                shared = [r for moved, r in by_movers if name in moved and {name} < moved <= placed]
                if not len(shifts := _allowed(plan, name, candidates[name], shared)):
                    break
                plan.shifts[name] = random.choice(shifts)
            else:
                yield


def _allowed(
    plan: FloorPlan, name: str, shifts: Float[np.ndarray, "tried 2"], rules: list[Rule]
) -> Float[np.ndarray, "kept 2"]:
    for rule in rules:
        plan.shifts[name] = shifts
        shifts = shifts[np.broadcast_to(rule.holds(), len(shifts))]
    plan.shifts[name] = np.zeros(2)
    return shifts


def _ring(least: float, most: float, random: np.random.Generator) -> Float[np.ndarray, "shift 2"]:
    radii = np.sqrt(random.uniform(least**2, most**2, (CANDIDATES, 1)))
    angles = random.uniform(0, 2 * np.pi, CANDIDATES)
    return radii * np.stack([np.cos(angles), np.sin(angles)], axis=1)


def _on_fixture(
    environment: Environment, plan: FloorPlan, name: str, random: np.random.Generator
) -> Float[np.ndarray, "shift 2"] | None:
    """Shifts that keep an object wholly on its fixture's region. None if it is on no fixture."""
    problem = environment.problem
    if problem.owner(place := problem.places[name]) not in plan.fixtures:
        return None
    if ("in", name, place) in problem.init:  # Elsewhere in a drawer it could be out of reach.
        return np.zeros((1, 2))
    box = region_corners(environment, place)[:, :2]
    edges = box[[4, 2, 1]] - box[0]
    lengths = np.linalg.norm(edges, axis=1, keepdims=True)
    width = np.ptp(plan.corners[name][:, :2], axis=0).max()
    free = edges * np.clip(1 - width / np.maximum(lengths, 1e-9), 0, 1)
    return box.mean(axis=0) + random.uniform(-0.5, 0.5, (CANDIDATES, 3)) @ free - plan.starts[name]


def _settle(environment: Environment, plan: FloorPlan) -> bool:
    """Run the physics with the robot held still. Returns whether the objects came to rest."""
    model, data = environment.model, environment.data
    robot = data.qpos[: FINGERS.stop].copy()
    bodies = [environment.body(name) for name in plan.objects]
    mujoco.mj_forward(model, data)
    data.ctrl[:ARM_JOINTS] = data.qfrc_bias[:ARM_JOINTS]
    for _ in range(SETTLE_CHECKS):
        before = np.vstack([np.zeros(3), *(corners(environment, body) for body in bodies)])
        mujoco.mj_step(model, data, round(SETTLE_SECONDS / model.opt.timestep))
        data.qpos[: FINGERS.stop], data.qvel[: FINGERS.stop] = robot, 0
        after = np.vstack([np.zeros(3), *(corners(environment, body) for body in bodies)])
        if abs(after - before).max() < REST_SPEED * SETTLE_SECONDS:
            return True
    return False


def _is_sound(environment: Environment, plan: FloorPlan) -> bool:
    """Whether the objects stayed where they were put, can be seen, and do no part of the goal."""
    problem = environment.problem
    for name in plan.objects:
        position = environment.position(name)
        moved = plan.shifts[plan.bases[name]].any()  # Some init states make a plate jump anyway.
        if moved and np.linalg.norm(position[:2] - plan.position(name)) > MAX_SLIDE:
            return False
        if position[2] < environment.stock.workspace_offset[2] - MAX_SLIDE:
            return False
        inside = ("in", name, problem.places[name]) in problem.init
        if not inside and not is_visible(environment, plan, name):
            return False
    to_do = [one for one in problem.goal if len(one) == 3 and one not in problem.init]
    return not any(map(environment.holds, to_do))
