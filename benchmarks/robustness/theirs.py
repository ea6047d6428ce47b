"""A benchmark's own loop. It runs in a process that has its `libero`, and nothing of affordwire."""

import json
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
from libero.libero import benchmark, get_libero_path
from libero.libero.envs import OffScreenRenderEnv
from robosuite.utils.binding_utils import MjSim

SIZE, REST = 256, [0.0] * 6 + [-1.0]


def play(job, timed):
    """Trial 0. Unless it is `timed`, only the first and the last frame are drawn."""
    tasks, actions = benchmark.get_benchmark_dict()[str(job["suite"])](), job["actions"].tolist()
    task, states = tasks.get_task(job["index"]), tasks.get_task_init_states(job["index"])
    bddl = Path(get_libero_path("bddl_files"), task.problem_folder, task.bddl_file)
    before = time.process_time()
    env = OffScreenRenderEnv(bddl_file_name=str(bddl), camera_heights=SIZE, camera_widths=SIZE)
    env.seed(7)
    blank, noise = np.zeros((SIZE, SIZE, 3), np.uint8), getattr(env, "noise", 0)

    def drawing(wanted):
        env.noise = noise if wanted or timed else 0
        skipped = mock.patch.object(MjSim, "render", lambda *_, **__: blank)
        return nullcontext() if wanted or timed else skipped

    began, joints, frames, successes = time.process_time(), [], [], []
    with drawing(False):
        env.reset()
        env.set_init_state(states[0])
    for step, action in enumerate([REST] * 10 + actions, start=-10):
        if shown := step in (-1, len(actions) - 1):
            np.random.seed(job["noise_seeds"][len(frames)])
        with drawing(shown):
            seen, _, done, _ = env.step(action)
        joints.append(env.sim.data.qpos.copy())
        successes.append(done)
        if shown:
            frames.append(
                [seen[f"{n}_image"][::-1, ::-1] for n in ("agentview", "robot0_eye_in_hand")]
            )
    seconds = [began - before, time.process_time() - began]
    env.close()
    return {
        "joints": joints[10:],
        "successes": successes[10:],
        "frames": frames,
        "seconds": seconds,
    }


def prompts(suites):
    found = (benchmark.get_benchmark_dict()[suite]() for suite in suites)
    return [[task.name, task.language] for suite in found for task in suite.tasks]


if __name__ == "__main__":
    _, mode, *names = sys.argv
    if mode == "prompts":
        Path(names[0]).write_text(json.dumps(prompts(names[1:])))
    else:
        for path in names:
            np.savez(path, **play(np.load(path), timed=mode == "timed"))
