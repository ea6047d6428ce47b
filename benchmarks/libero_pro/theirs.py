"""LIBERO-PRO's own loop. It runs in a process that has its `libero`, and nothing of affordwire."""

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


def play(suite, index, actions, timed):
    """Trial 0. Unless it is `timed`, only the first and the last frame are drawn."""
    tasks = benchmark.get_benchmark_dict()[suite]()
    task = tasks.get_task(index)
    bddl = Path(get_libero_path("bddl_files"), task.problem_folder, task.bddl_file)
    env = OffScreenRenderEnv(bddl_file_name=str(bddl), camera_heights=SIZE, camera_widths=SIZE)
    env.seed(7)
    blank = np.zeros((SIZE, SIZE, 3), np.uint8)

    def drawing(wanted):
        skipped = mock.patch.object(MjSim, "render", lambda *_, **__: blank)
        return nullcontext() if wanted or timed else skipped

    began, joints, frames, successes = time.process_time(), [], [], []
    with drawing(False):
        env.reset()
        env.set_init_state(tasks.get_task_init_states(index)[0])
    for step, action in enumerate([REST] * 10 + actions.tolist(), start=-10):
        with drawing(shown := step in (-1, len(actions) - 1)):
            seen, _, done, _ = env.step(action)
        joints.append(env.sim.data.qpos.copy())
        successes.append(done)
        if shown:
            frames.append(
                [seen[f"{n}_image"][::-1, ::-1] for n in ("agentview", "robot0_eye_in_hand")]
            )
    seconds = time.process_time() - began
    env.close()
    return {
        "joints": joints[10:],
        "successes": successes[10:],
        "frames": frames,
        "seconds": seconds,
    }


if __name__ == "__main__":
    for path in sys.argv[2:]:
        job = np.load(path)
        np.savez(
            path,
            **play(str(job["suite"]), int(job["index"]), job["actions"], sys.argv[1] == "True"),
        )
