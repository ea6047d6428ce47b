"""`label` and `prepare`, against replaying the demos in stock LIBERO. Only our start-up counts."""

from contextlib import closing
from dataclasses import replace

from affordwire.config import PRESETS
from affordwire.data.dataset import Dataset
from affordwire.data.demos import list_demos, read_demo
from affordwire.data.labels import label
from affordwire.data.prepare import prepare
from benchmarks.simulator.table import report
from benchmarks.stock import Stock

DRAWN_STRIDE = 4
"""Stock's cameras are timed on every fourth step of a demo, as they cost much the same on each."""


def labelling(clock, files, folder):
    start = clock.now()
    frames = label(files, folder / "labels.parquet", 1).frames
    ours = (clock.now() - start) / frames
    theirs = _stock_replay(clock, files, size=None, stride=1)
    report(f"`label`, a frame of {frames}", "Replay, reading contacts", theirs, ours, 50)


def preparing(clock, files, per_task, folder):
    settings = replace(PRESETS["paper"].data, per_task=per_task)
    ours = clock.time(prepare, files, folder / "dataset", settings, 1)
    made = Dataset(folder / "dataset")
    theirs = _stock_replay(clock, files, size=256, stride=DRAWN_STRIDE)
    size = sum(path.stat().st_size for path in made.root.rglob("*")) / len(made)
    work = f"`prepare`, a frame of {len(made)}, stored in {size / 1000:.0f} kB"
    report(work, "Replay with cameras", theirs, ours / len(made), 5)


def _stock_replay(clock, files, size, stride):
    """The mean seconds of every `stride`-th step through each file's first demo."""
    seconds = []
    for file in list_demos(files):
        demo = read_demo(file, file.names[0])
        with closing(Stock(file.task, size)) as stock:
            stock.reset()
            stock.place_fixtures(demo.scene.model)
            stock.show(demo.states[0])
            for step, action in enumerate(demo.actions):
                start, timed = clock.now(), step % stride == 0
                stock.step(action, render=timed)
                stock.env.sim.data.contact.geom.copy()
                seconds += [clock.now() - start] * timed
    return sum(seconds) / len(seconds)
