"""The share of an evaluation's CPU time that goes on recording why episodes fail.

That is the trace of each step, its analysis and the filmstrips. The policy costs nothing: it
replays the first four fifths of a scripted demo and then rests, so every episode fails.
"""

import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import tyro

from affordwire.evaluation import rollout
from affordwire.evaluation.episodes import describe_tasks, list_episodes
from affordwire.evaluation.job import Job
from affordwire.evaluation.pictures import Quota
from affordwire.evaluation.policy import open_policy
from affordwire.evaluation.records import episode_name
from affordwire.evaluation.replay import Replay
from affordwire.evaluation.run import make_protocol
from affordwire.evaluation.settings import PAPER_SUITES, EvalSettings
from affordwire.evaluation.trace import Trace
from affordwire.scripted.demonstrator import demonstrate
from affordwire.sim.world import REST, World
from affordwire.suites.tasks import find_tasks

TARGET = 0.05
SECONDS = Counter()


def timed(function, name):
    def run(*arguments):
        start = time.process_time()
        result = function(*arguments)
        SECONDS[name] += time.process_time() - start
        return result

    return run


def unfinished_demo(world, episode):
    world.start(episode)
    recording = demonstrate(world, np.random.default_rng(0))
    actions = recording.actions if recording else np.empty((0, 7))
    return np.vstack([actions[: 4 * len(actions) // 5], REST])


def main(indices: tuple[int, int, int, int] = (2, 7, 6, 2), trials: int = 5) -> None:
    """Run the tasks at `indices` in Spatial, Object, Goal and Long, at two sizes."""
    tasks = [find_tasks([suite], [i])[0] for suite, i in zip(PAPER_SUITES, indices, strict=True)]
    Trace.add, Trace.conclude = timed(Trace.add, "causes"), timed(Trace.conclude, "causes")
    rollout._write_pictures = timed(rollout._write_pictures, "causes")
    world, actions = World(tasks[0], None), {}
    print("| Frames | Episodes | Of which causes | Share | Target |\n|---|---|---|---|---|")
    for size in 96, 256:
        SECONDS.clear()
        settings = EvalSettings(trials=trials, size=size, execute=8, fresh_scenes=True)
        with (
            open_policy(Replay(actions, 8), settings) as opened,
            tempfile.TemporaryDirectory() as name,
        ):
            protocol = make_protocol(opened, describe_tasks(tasks, trials, True), settings)
            simulate, quota = timed(rollout.Simulator(), "all"), Quota(Path(name), protocol, 0, [])
            for episode in list_episodes(tasks, protocol):
                if (key := episode_name(episode.key)) not in actions:
                    actions[key] = unfinished_demo(world, episode)
                wanted = quota.filmstrips(episode.task)
                job = Job(episode, protocol, Path(name), opened.policy, filmstrips=wanted)
                quota.add(simulate(job).outcome)
        share = SECONDS["causes"] / SECONDS["all"]
        seconds = f"{SECONDS['all']:.1f} s | {SECONDS['causes']:.2f} s"
        print(f"| {size} px | {seconds} | {share:.1%} | under {TARGET:.0%} |")


if __name__ == "__main__":
    tyro.cli(main)
