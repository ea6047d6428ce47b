"""The scenes that a task's episodes start in: its init states, or newly sampled ones."""

from collections.abc import Iterator
from functools import cached_property

import mujoco
import numpy as np
from jaxtyping import Float

from affordwire.errors import AffordwireError
from affordwire.sim.environment import Environment
from affordwire.sim.episode import Episode
from affordwire.sim.init_states import init_states
from affordwire.sim.problem import PLACING, Condition

DRIFT = 0.01
"""Metres that an object may slide out of its region while it comes to rest."""
HEIGHT_MARGIN = 0.1
FALL = 0.2
"""Metres below the table's top at which an object has fallen."""
STACK_RADIUS = 0.05
JOINT_MARGIN = 0.1
"""The share of its travel by which a drawer, door or knob may miss its state."""
REMEDY = "Make the init states again from this file, or use --fresh-scenes."


class Starts:
    """Resets an environment for its present task, and gives the state to load after the reset."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._resets: dict[int, list[tuple[dict, int]]] = {}

    def init_state(self, episode: Episode) -> Float[np.ndarray, "state"]:
        """The task's init state for this trial, after the reset that stock makes for it."""
        trial, seed = episode.trial, episode.seed
        if not 0 <= trial < len(self._states):
            raise AffordwireError(
                f"{self._environment.task.name} has {len(self._states)} init states, too few for "
                f"{trial + 1} trials. Lower --trials, or use --fresh-scenes."
            )
        # Fixture poses are not in the init states. They depend on all the earlier resets' draws.
        random = np.random.RandomState(seed)
        if episode.reseeded_after is not None:
            self._environment.sample_scene(random, 1 + episode.reseeded_after)
            return self._states[trial]
        resets = self._resets.setdefault(seed, [(random.get_state(legacy=False), 1)])
        for reset in range(min(trial, len(resets) - 1), trial + 1):
            random.set_state(resets[reset][0])
            builds = self._environment.sample_scene(random, resets[reset][1])
            resets[reset + 1 : reset + 2] = [(random.get_state(legacy=False), builds)]
        return self._states[trial]

    def fresh_states(self, trial: int, seed: int) -> Iterator[Float[np.ndarray, "state"]]:
        """Newly sampled scenes without end, which the arguments and the task's name decide."""
        key = [seed, trial, *self._environment.task.name.encode()]
        random, data = np.random.RandomState(np.random.MT19937(key)), self._environment.data
        while True:
            self._environment.sample_scene(random)
            yield np.concatenate([[data.time], data.qpos, data.qvel])

    @cached_property
    def _states(self) -> Float[np.ndarray, "trial state"]:
        task, model = self._environment.task, self._environment.model
        states = init_states(task)
        if states.shape[1] != 1 + model.nq + model.nv:
            raise AffordwireError(
                f"{task.init_states} was made for a scene with other objects than {task.bddl} has. "
                f"{REMEDY}"
            )
        if not (task.stock or task.published):
            _check_states(self._environment, states)
        return states


def describe_fall(environment: Environment) -> str | None:
    """What is wrong with a settled scene in which an object has fallen off the table."""
    problem, lowest = environment.problem, environment.stock.workspace_offset[2] - FALL
    for verb, name, *place in problem.init:
        if name in dict(problem.objects) and place and environment.position(name)[2] < lowest:
            return (
                f"{verb.where}: {name} falls off the table from {place[0]}. Give that region's "
                ":ranges in metres from the table's centre, and inside its edges."
            )
    return None


def _check_states(environment: Environment, states: Float[np.ndarray, "trial state"]) -> None:
    """Refuse states that the file's `:init` section could not have given."""
    model, data, problem = environment.model, environment.data, environment.problem
    environment.sample_scene(np.random.RandomState(0))
    heights = {name: environment.position(name)[2] for name, _ in problem.objects}
    for trial, state in enumerate(states):
        data.qpos = state[1 : 1 + model.nq]
        mujoco.mj_kinematics(model, data)
        for condition in problem.init:
            verb, subject, *place = condition
            if verb not in PLACING:
                fault = _joint_fault(environment, condition)
            elif subject in heights:
                fault = _place_fault(environment, subject, place[0], heights[subject])
            else:
                continue  # A fixture's pose is in no state.
            if fault:
                raise AffordwireError(
                    f"{verb.where}: in state {trial} of {environment.task.init_states}, "
                    f"{subject} is {fault}. {REMEDY}"
                )


def _place_fault(environment: Environment, name: str, place: str, height: float) -> str | None:
    """How an object misses its place. LIBERO's sampler would drop it from `height`."""
    problem, position = environment.problem, environment.position(name)
    if problem.owner(place) not in environment.stock.obj_body_id:
        origin = np.array(environment.stock.workspace_offset)
        low, high = np.split(np.array(problem.regions[place].ranges), 2, axis=1)
        # Where a range is narrower than an object's radius, the sampler reaches past it.
        radius = environment.stock.get_object(name).horizontal_radius
        low, high = np.minimum(low, high - radius), np.maximum(high, low + radius)
        point = (position - origin)[:2]
        outside = np.maximum(low - point, point - high).max(axis=1).min()
    else:
        origin = environment.position(place)
        outside = np.linalg.norm((position - origin)[:2]) - _spread(environment, place)
    if outside > DRIFT:
        return f"{100 * outside:.0f} cm outside {place}"
    if position[2] > height + HEIGHT_MARGIN:
        return f"{100 * (position[2] - height):.0f} cm too high for {place}"
    if position[2] < origin[2] - HEIGHT_MARGIN:
        return f"{100 * (origin[2] - position[2]):.0f} cm below {place}"
    return None


def _spread(environment: Environment, place: str) -> float:
    """How far from the centre of another object, or of a region of one, a thing may start."""
    problem = environment.problem
    if place not in problem.regions:
        return STACK_RADIUS
    spread = float(np.linalg.norm(environment.model.site(place).size))
    if (owner := problem.owner(place)) in dict(problem.fixtures) and owner in problem.places:
        # The fixture stood somewhere else in its own region when the states were made.
        corners = np.reshape(problem.regions[problem.places[owner]].ranges, (-1, 2))
        spread += float(np.linalg.norm(np.ptp(corners, axis=0)))
    return spread


def _joint_fault(environment: Environment, condition: Condition) -> str | None:
    verb, subject = condition
    thing = environment.stock.get_object(subject)
    low, high = sorted(thing.object_properties["articulation"][f"default_{verb}_ranges"])
    for joint in thing.joints:
        margin = JOINT_MARGIN * np.ptp(environment.model.joint(joint).range)
        if low - margin <= environment.data.joint(joint).qpos[0] <= high + margin:
            return None
    return f"not as ({verb.title()} {subject}) says"
