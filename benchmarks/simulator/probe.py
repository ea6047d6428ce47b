"""A script that times today's simulator or the release's, whichever is on the path.

It reads a pickled request from its input, and prints a list of seconds for each kind of work.
"""

import json
import pickle
import sys
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from importlib import import_module

request = pickle.load(sys.stdin.buffer)
now = time.process_time if request["cpu_time"] else time.perf_counter
seconds = defaultdict(list)


@contextmanager
def timing(work):
    start = now()
    yield
    seconds[work].append(now() - start)


def observe_first(world, task):
    """The first observation of a task, from a world of another task or from none."""
    if world and not request["release"]:
        world.start(import_module("affordwire.sim.episode").Episode(task, 0))
    else:
        if world:
            world.close()
        world = World(task, Rendering())
        world.start_trial(0, 7)
    world.images()
    return world


def draw(model, poses, work, rendering):
    scene = Scene(model)
    with closing(Cameras(model, rendering)) as cameras:
        scene.pose(poses[0])
        cameras.render(scene)
        for qpos in poses[1:]:
            scene.pose(qpos)
            with timing(work):
                cameras.render(scene)


with timing("imports"):
    from affordwire.conventions import Rendering
    from affordwire.sim.cameras import Cameras
    from affordwire.sim.scene import Scene
    from affordwire.sim.world import World

    tasks = import_module(
        "affordwire.sim.tasks" if request["release"] else "affordwire.suites.tasks"
    )

world = None
for suite, index, neighbour, poses in request["tasks"]:
    with timing("other scene" if world else "first scene"):
        world = observe_first(world, *tasks.find_tasks([suite], [index]))
    draw(world.model, poses, "exact", Rendering(96))
    draw(world.model, poses, "draft", Rendering(96, draft=True))
    if neighbour is not None:
        with timing("same scene"):
            world = observe_first(world, *tasks.find_tasks([suite], [neighbour]))
print(json.dumps(seconds))
