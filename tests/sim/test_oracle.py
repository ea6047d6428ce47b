"""The causal oracle, against the offline labels and against the points that format 1 stored."""

import gzip
from pathlib import Path

import numpy as np
import pytest

import affordwire
from affordwire.data.dataset import Dataset
from affordwire.data.demos import list_demos, read_demo
from affordwire.data.targets import LABEL_VERSION
from affordwire.scripted.record import record_demos
from affordwire.sim.environment import Environment
from affordwire.sim.oracle import oracle_for
from affordwire.suites.tasks import find_tasks
from affordwire.suites.variations import find_variations
from benchmarks.oracle import distances

STORED = Path(__file__).parents[1] / "stored"


def test_a_policy_of_format_1_is_given_the_oracle_that_its_dataset_held(tmp_path):
    (packed,) = STORED.glob("demos/*.gz")
    (tmp_path / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    (file,) = list_demos([tmp_path])
    demo, environment = read_demo(file, "demo_0", False), Environment(file.task, visuals=False)
    demo.scene.restore(demo.states[demo.kept[0]])
    environment.mirror(demo.scene)
    old = affordwire.load(STORED / "checkpoint/nano.safetensors").label_version
    stored = Dataset(STORED / "dataset/in-range").frames["oracle"][0]
    then, now = (
        demo.scene.project(oracle_for(one)(environment))[0] for one in (old, LABEL_VERSION)
    )
    np.testing.assert_allclose(then, stored, atol=1e-5)
    assert np.linalg.norm(now - stored) > 0.03


@pytest.mark.slow
def test_it_is_within_two_and_a_half_pixels_of_the_labels_of_the_studys_tasks(tmp_path):
    tasks, layout = find_tasks(["results/study/tasks/two-objects"]), find_variations(["layout"])
    contacts, centres = distances(record_demos(tasks, 4, tmp_path, 1, 1, layout)).T
    assert np.median(contacts) < 2.5 < np.median(centres)
