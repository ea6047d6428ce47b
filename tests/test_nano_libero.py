"""The policy that ships in the package, and the command that makes it."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import affordwire
from affordwire.cli import main
from affordwire.config import PRESETS
from affordwire.data.demos import list_demos, read_demo
from affordwire.evaluation.protocol import read_protocol
from affordwire.evaluation.records import read_outcomes, summarise
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.evaluation.statistics import describe
from affordwire.model.checkpoint import read_checkpoint, write_checkpoint
from affordwire.model.heatmap import peaks
from affordwire.model.sources import SHIPPED
from affordwire.rebuild.recipe import Rebuild
from affordwire.rebuild.run import rebuild
from affordwire.scripted.record import record_demos
from affordwire.scripted.takeover import Takeover
from affordwire.sim.episode import Episode
from affordwire.sim.world import World
from affordwire.suites.tasks import find_tasks
from affordwire.suites.variations import find_variations
from tests.toy import write_dataset

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests/stored/checkpoint/nano.safetensors"
BOWL_ON_PLATE, BOTTLE_ON_CABINET = find_tasks(["libero_goal"], [8, 2])


@pytest.fixture(scope="module")
def policy():
    return affordwire.load("nano-libero")


def test_it_is_small_and_has_the_papers_wiring_and_a_card(policy):
    assert policy.parameter_count <= 5e6 and SHIPPED.stat().st_size <= 10e6
    assert policy.network.config == PRESETS["nano-libero"].model
    assert policy.network.config.wiring == "res-active" and not policy.needs_oracle
    assert "scripted demos" in policy.card and "Where it fails" in policy.card


def test_its_heatmap_follows_the_named_object_through_new_layouts(policy):
    """Only u is compared, as a grasp may be at any height. A bowl is grasped by its rim."""
    world, bottles, on_bowl = World(BOWL_ON_PLATE, policy.rendering), [], []

    def peak(task):
        answer = policy.act(world.images(), task.instruction, world.state())
        return peaks(answer.heatmaps)[0, 0].item()

    def across(name, metres=0.0):
        return world.project(world.environment.position(name) + metres * np.eye(3)[1])[0, 0]

    for scene in range(6):
        world.start(Episode(BOWL_ON_PLATE, scene, 11, True, find_variations(["layout"])))
        bottles.append((peak(BOTTLE_ON_CABINET), across("wine_bottle_1")))
        left, right = sorted(across("akita_black_bowl_1", side) for side in (-0.07, 0.07))
        on_bowl.append(left < peak(BOWL_ON_PLATE) < right)
    found, true = np.transpose(bottles)
    assert np.median(abs(found - true)) < np.median(abs(np.median(true) - true)) / 2
    assert sum(on_bowl) >= 5


def test_it_solves_fresh_scenes(tmp_path):
    settings = EvalSettings("libero_goal", (1, 7, 8), trials=2, fresh_scenes=True, workers=1)
    assert evaluate("nano-libero", tmp_path, settings)["successes"] >= 5


def test_the_demonstrator_takes_over_from_it(tmp_path):
    paths = record_demos([BOWL_ON_PLATE], 1, tmp_path, takeover=Takeover("nano-libero"))
    assert read_demo(*list_demos(paths), "demo_0").states[0, 0] > 1.2


def test_it_is_fine_tuned_with_its_preset(policy, tmp_path):
    data = write_dataset(tmp_path / "data", size=96, episodes=2, steps=4).root
    options = "--preset nano-libero --init-from nano-libero --steps 1 --batch-size 2"
    main(["train", *options.split(), "--data", str(data), "--out", str(tmp_path / "run")])
    tuned, shipped = affordwire.load(tmp_path / "run"), policy.network.backbone.words.weight
    assert tuned.card is None and tuned.fingerprint != policy.fingerprint
    assert (tuned.network.backbone.words.weight - shipped).abs().max() < 0.01


def test_a_users_run_of_the_same_name_comes_first(policy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("nano-libero").mkdir()
    assert affordwire.load("nano-libero").fingerprint == policy.fingerprint
    shutil.copy(STORED, "nano-libero/model.safetensors")
    assert affordwire.load("nano-libero").fingerprint == affordwire.load(STORED).fingerprint


@pytest.mark.slow
def test_rebuild_runs_every_stage_once(tmp_path):
    settings = Rebuild(tmp_path, scale=0.002, suite=("libero_goal",), tasks=(7,), trials=1)
    first = affordwire.load(rebuild(settings))
    made = (tmp_path / "round-3/run/model.safetensors").stat().st_mtime_ns
    assert "of 11 scripted demos" in first.card
    assert affordwire.load(rebuild(settings)).fingerprint == first.fingerprint
    assert (tmp_path / "round-3/run/model.safetensors").stat().st_mtime_ns == made


def test_settings_for_acting_are_stored_and_followed(tmp_path):
    network, provenance = read_checkpoint("nano-libero")
    network.config = replace(network.config, noise_scale=1.0, action_steps=3)
    write_checkpoint(tmp_path / "noisy", network, provenance, network.state_dict())
    seen = np.zeros((2, 96, 96, 3), np.uint8), BOWL_ON_PLATE.instruction, np.zeros(8)
    for source, steps, repeats in (tmp_path / "noisy", 3, False), ("nano-libero", None, True):
        loaded = affordwire.load(source)
        assert loaded.action_steps == steps
        assert np.array_equal(loaded.act(*seen).actions, loaded.act(*seen).actions) == repeats


@pytest.mark.parametrize("name", ["eval", "eval-layout"])
def test_the_card_and_the_docs_quote_the_results_of_these_weights(policy, name):
    folder = ROOT / "results/nano-libero" / name
    protocol = read_protocol(folder)
    assert protocol.policy.fingerprint == policy.fingerprint
    summary = summarise(read_outcomes(folder), protocol)
    for rates in summary, *summary["suites"].values():
        assert describe(rates) in policy.card
        assert describe(rates) in (ROOT / "docs/nano-libero.md").read_text(encoding="utf-8")
