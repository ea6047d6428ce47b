"""Recording scripted demos in the layout of LIBERO's official files, less the images."""

import itertools
import json
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from tqdm import tqdm

from affordwire.conventions import CONTROL_HZ
from affordwire.data.sources import open_demos
from affordwire.errors import AffordwireError
from affordwire.files import atomic
from affordwire.scripted.demonstrator import Recording, check_scriptable, demonstrate
from affordwire.sim.bddl import read_bddl
from affordwire.sim.episode import Task
from affordwire.sim.robot import ARM_JOINTS, HAND_BODY
from affordwire.sim.scene import Scene
from affordwire.sim.world import World
from affordwire.suites.tasks import CUSTOM
from affordwire.workers import spread

FIRST_SCENE = 1_000_000
"""Demos take fresh scenes from this number on, so `eval --fresh-scenes` never meets one."""
FAILURES_ALLOWED, FAILURES_PER_DEMO = 12, 4


def record_demos(
    tasks: Sequence[Task], per_task: int, out: Path, seed: int = 0, workers: int | None = None
) -> list[Path]:
    """Write `out/<suite>/<task>_demo.hdf5` for each task that does not have it yet."""
    if per_task < 1 or seed < 0:
        raise AffordwireError("--per-task must be 1 or more, and --seed 0 or more.")
    if len({demo_path(out, task) for task in tasks}) < len(tasks):
        raise AffordwireError("two of the BDDL files have the same name. Rename one.")
    recipe = json.dumps({"per_task": per_task, "seed": seed})
    waiting = [task for task in tasks if not _is_recorded(task, out, recipe)]
    record = partial(_try_task, out=out, per_task=per_task, seed=seed, recipe=recipe)
    attempts = tqdm(
        spread(record, waiting, workers), "demos", len(waiting), unit="task", disable=None
    )
    if refusals := sorted(filter(None, attempts)):
        done = f"Recorded {len(tasks) - len(refusals)} of {len(tasks)} tasks in {out}."
        raise AffordwireError("\n".join([done, *refusals]))
    return [demo_path(out, task) for task in tasks]


def demo_path(out: Path, task: Task) -> Path:
    return out / task.suite / f"{task.name}_demo.hdf5"


def _is_recorded(task: Task, out: Path, recipe: str) -> bool:
    if not (path := demo_path(out, task)).exists():
        return False
    with open_demos(path) as data:
        made_from = data.attrs.get("scripted"), data.attrs.get("bddl_file_content")
        if made_from != (recipe, read_bddl(task.bddl)):
            raise AffordwireError("it exists, and holds other demos. Choose another --out.")
    return True


def _try_task(task: Task, out: Path, per_task: int, seed: int, recipe: str) -> str | None:
    """Record one task. Where the script cannot do it, say why, so that the others go on."""
    try:
        world = World(task, rendering=None)
        check_scriptable(world.environment)
        with atomic(demo_path(out, task)) as scratch, h5py.File(scratch, "w") as file:
            data = file.create_group("data")
            _record(world, data, per_task, seed)
            data.attrs.update(_description(world), num_demos=per_task, scripted=recipe)
            data.attrs["total"] = sum(demo.attrs["num_samples"] for demo in data.values())
            if task.suite == CUSTOM and task.bddl.parent != demo_path(out, task).parent.resolve():
                shutil.copy(task.bddl, demo_path(out, task).parent)
    except AffordwireError as error:
        return str(error)
    return None


def _record(world: World, data: h5py.Group, per_task: int, seed: int) -> None:
    for attempt in itertools.count():
        if len(data) == per_task:
            return
        if attempt - len(data) >= FAILURES_ALLOWED + FAILURES_PER_DEMO * len(data):
            raise AffordwireError(
                f"{world.task.name} is beyond the scripted demonstrator, which succeeded in "
                f"{len(data)} of {attempt} scenes: choose other --tasks."
            )
        world.start_fresh(FIRST_SCENE + attempt, seed)
        if recording := demonstrate(world, np.random.default_rng([seed, attempt])):
            _write(data.create_group(f"demo_{len(data)}"), recording, world)


def _write(demo: h5py.Group, recording: Recording, world: World) -> None:
    states, count = recording.states, len(recording.states)
    scene, observed = Scene(world.model), []
    for state in [*states[1:], world.snapshot()]:  # As in LIBERO, obs[t] follows actions[t].
        scene.restore(state)
        observed.append(
            [
                *scene.state(),
                *scene.data.body(HAND_BODY).xquat[[1, 2, 3, 0]],
                *state[1:][:ARM_JOINTS],
            ]
        )
    position, rotation, fingers, quaternion, joints = np.split(observed, [3, 6, 8, 12], axis=1)
    last = (np.arange(count) == count - 1).astype(np.uint8)
    demo.attrs.update(num_samples=count, model_file=world.environment.xml, init_state=states[0])
    demo.update(
        {
            "states": states,
            "actions": recording.actions,
            "rewards": last,
            "dones": last,
            "robot_states": np.hstack([fingers, position, quaternion]),
            "obs/ee_pos": position,
            "obs/ee_ori": rotation,
            "obs/ee_states": np.hstack([position, rotation]),
            "obs/gripper_states": fingers,
            "obs/joint_states": joints,
        }
    )


def _description(world: World) -> dict[str, str]:
    task, name = world.task, type(world.environment.stock).__name__
    problem = {"problem_name": name.lower(), "domain_name": "robosuite"}
    bddl = f"libero/libero/bddl_files/{task.suite}/{task.bddl.name}"
    arguments = {"type": 1, "env_name": name, "problem_name": name.lower(), "bddl_file": bddl}
    return {
        "env_name": name,
        "env_args": json.dumps(
            arguments | {"env_kwargs": {"robots": ["Panda"], "control_freq": CONTROL_HZ}}
        ),
        "problem_info": json.dumps(problem | {"language_instruction": task.instruction}),
        "bddl_file_name": bddl,
        "bddl_file_content": read_bddl(task.bddl),
        "macros_image_convention": "opengl",
    }
