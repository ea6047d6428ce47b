"""Having LIBERO build a checked problem."""

import pdb
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from affordwire.errors import AffordwireError
from affordwire.sim.bddl import Word, refusal, unknown
from affordwire.sim.compiler import compile_model
from affordwire.sim.episode import Task
from affordwire.sim.plus_scenes import register_models, room_options
from affordwire.sim.pro_objects import register_pro_objects
from affordwire.sim.problem import JOINT_STATES, Problem, read_problem
from affordwire.sim.recorded import without_visuals
from affordwire.sim.stock import import_modules, libero_envs, suppress_output

OWN_CLASSES = " For a class of your own, name the module that registers it with --modules."


@contextmanager
def calling_libero(task: Task, random: np.random.RandomState) -> Iterator[None]:
    """Keep LIBERO quiet, have it draw from `random`, and name the task in its errors."""
    ambient, debugger = np.random.get_state(), pdb.set_trace
    np.random.set_state(random.get_state())
    vars(pdb).update(set_trace=lambda: None)  # Its sampler calls this when a container is full.
    try:
        with suppress_output():
            yield
    except AffordwireError:
        raise
    except Exception as error:
        raise AffordwireError(
            f"LIBERO cannot build {task.bddl} ({type(error).__name__}: {error}). "
            "Check the file's objects and regions, and run `affordwire doctor`."
        ) from error
    finally:
        vars(pdb).update(set_trace=debugger)
        random.set_state(np.random.get_state())
        np.random.set_state(ambient)


def problem_of(task: Task) -> Problem:
    """The content of the task's file, with LIBERO's own name for its room.

    Raises:
        AffordwireError: If the file is faulty, or an asset is missing.
    """
    if task.missing:
        raise AffordwireError(f"{task.name} needs {task.missing}, which is not there.")
    problem = read_problem(task.bddl)
    if task.room is None:
        return problem
    name = Word(task.room.problem)
    name.where = problem.name.where
    return replace(problem, name=name)


def check_vocabulary(task: Task, problem: Problem) -> None:
    """Refuse a room, a type or a predicate that neither LIBERO nor the task's modules define."""
    import_modules(task.modules)
    register_pro_objects({str(kind) for _, kind in problem.objects + problem.fixtures})
    register_models(task)
    envs = libero_envs()
    if problem.name not in envs.TASK_MAPPING:
        raise unknown(problem.name, "problem", envs.TASK_MAPPING, OWN_CLASSES)
    surfaces = envs.regions.REGION_SAMPLERS.get(problem.name, {})
    for instances, types in (
        (problem.fixtures, {*envs.OBJECTS_DICT, *surfaces}),
        (problem.objects, envs.OBJECTS_DICT),
    ):
        for _, kind in instances:
            if kind not in types:
                raise unknown(kind, "type", types, OWN_CLASSES)
    predicates = envs.predicates.VALIDATE_PREDICATE_FN_DICT
    for verb, *_ in problem.goal:
        if verb not in predicates:
            raise unknown(verb, "predicate", predicates)
    for verb, *names in problem.init + problem.goal:
        for region in filter(None, map(problem.regions.get, names)):
            if dict(problem.fixtures).get(region.target) in surfaces and not region.ranges:
                raise refusal(region.name, f"{region.name} needs :ranges for {verb.title()}")


def build(task: Task, problem: Problem, visuals: bool) -> Any:
    """LIBERO's environment, without cameras. `compiled_poses` are the bodies' before a reset."""
    check_vocabulary(task, problem)
    room = libero_envs().TASK_MAPPING[problem.name]
    from robosuite import load_controller_config
    from robosuite.utils.binding_utils import MjSim

    class Room(room):  # type: ignore[valid-type, misc]
        def _add_placement_initializer(self) -> None:
            _check_regions(self, problem)
            super()._add_placement_initializer()

        def _initialize_sim(self) -> None:
            xml = self.model.get_xml()
            self.sim = MjSim(compile_model(xml if visuals else without_visuals(xml)))
            self.sim.forward()
            self.initialize_time(self.control_freq)
            self.compiled_poses = self.sim.model.body_pos.copy(), self.sim.model.body_quat.copy()
            self.deterministic_reset = True  # No scene is sampled until there is a seed.

    Room.__name__ = room.__name__  # LIBERO compares it with the problem's name.
    with _as_file(task, problem) as bddl:
        stock = Room(
            bddl,
            robots=["Panda"],
            controller_configs=load_controller_config(default_controller="OSC_POSE"),
            initialization_noise=None,
            use_camera_obs=False,
            use_object_obs=True,
            has_offscreen_renderer=False,
            hard_reset=False,
            **room_options(task.room),
        )
    stock.deterministic_reset = False
    return stock


def restate(stock: Any, task: Task, problem: Problem) -> None:
    """Give a built environment the start and the goal of another problem in the same scene."""
    check_vocabulary(task, problem)
    _check_regions(stock, problem)
    with _as_file(task, problem) as bddl:
        stock.parsed_problem = libero_envs().bddl_utils.robosuite_parse_problem(bddl)
        stock.obj_of_interest = stock.parsed_problem["obj_of_interest"]
        stock.object_property_initializers = []
        stock._setup_placement_initializer(stock.model.mujoco_arena)


def check_goal(stock: Any, problem: Problem) -> None:
    """Try each condition now, so that none fails in the middle of an episode."""
    states = stock.object_states_dict
    for verb, *names in problem.goal:
        for name in names:
            if name not in states:
                raise unknown(name, "object or region for a goal called", states)
        try:
            with suppress_output():
                stock._eval_predicate([verb, *names])
            if verb == "in":  # LIBERO would ask this only once the two touch.
                states[names[1]].check_contain(states[names[0]])
        except Exception as error:
            fault = f"LIBERO cannot evaluate {verb.title()} for {names[-1]} ({error!r})"
            raise refusal(verb, fault) from error


def _check_regions(stock: Any, problem: Problem) -> None:
    """A region on an object must be a site of its model, and only what has a joint can move."""
    for verb, *names in problem.init + problem.goal:
        for name in names:
            if name in problem.regions and name not in stock.object_sites_dict:
                if stock.get_object(problem.owner(name)):
                    raise refusal(name, f"the model of {problem.owner(name)} has no region {name}")
                raise refusal(name, f"this room's surface is called {stock.workspace_name}")
        thing = stock.get_object(names[0])
        if verb in JOINT_STATES and not (thing and thing.joints):
            raise refusal(verb, f"{names[0]} has no joint, so {verb.title()} cannot apply to it")


@contextmanager
def _as_file(task: Task, problem: Problem) -> Iterator[str]:
    with calling_libero(task, np.random.RandomState(0)), tempfile.TemporaryDirectory() as folder:
        bddl = Path(folder, "task.bddl")
        bddl.write_text(str(problem), encoding="ascii")
        yield str(bddl)
