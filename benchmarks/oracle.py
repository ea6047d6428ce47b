"""`python -m benchmarks.oracle DEMOS`: how far the causal oracle is from the offline labels."""

from pathlib import Path

import numpy as np
import tyro

from affordwire.data.demos import list_demos, read_demo
from affordwire.data.targets import find_targets
from affordwire.sim.environment import Environment
from affordwire.sim.oracle import oracle_centre, oracle_point

SIDE, STRIDE = 96, 6


def distances(paths, demos=slice(None)):
    """For each frame, the third-person pixels from its label to the oracle and to the centre."""
    rows, environment = [], None
    for file in list_demos(paths):
        if not (environment and environment.change_task(file.task)):
            environment = Environment(file.task, visuals=False)
        for name in file.names[demos]:
            demo = read_demo(file, name, visuals=False)
            labels = find_targets(demo).pixels[::STRIDE, 0]
            for state, label in zip(demo.states[::STRIDE], labels, strict=True):
                demo.scene.restore(state)
                environment.mirror(demo.scene)
                points = (one(environment) for one in (oracle_point, oracle_centre))
                rows.append([np.linalg.norm(demo.scene.project(p)[0] - label) for p in points])
    return SIDE * np.array(rows)


def main(demos: tyro.conf.Positional[tuple[Path, ...]], first: int = 0, count: int = 10) -> None:
    """Use `count` demos of each file, from number `first` on."""
    found = distances(demos, slice(first, first + count))
    oracle, centre = np.nanmedian(found, axis=0)
    print(f"{len(found)} frames of {SIDE} px: oracle {oracle:.1f} px, centre {centre:.1f} px")


if __name__ == "__main__":
    tyro.cli(main)
