import json
import subprocess
import sys
from dataclasses import asdict, fields, is_dataclass

import pytest

from affordwire.cli.presets import parse
from affordwire.cli.train import Options
from affordwire.config import PRESETS, resolve
from affordwire.errors import AffordwireError

CLEAN = "model:\n  wiring: cat-lazy\ntrain:\n  steps: 20000\n  learning_rate: 0.0003\n"


def read(tmp_path, text):
    path = tmp_path / "my settings.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return resolve("nano", path)


def test_flags_beat_the_file_which_beats_the_preset(tmp_path):
    (tmp_path / "c.yaml").write_text(CLEAN)
    flags = f"--preset nano --config {tmp_path}/c.yaml --data d --out o --steps 9 --nano-layers 2"
    _, config = parse(Options, flags.split(), prog="train")
    assert (config.train.steps, config.model.nano.nano_layers) == (9, 2)
    assert (config.model.wiring, config.train.batch_size) == (
        "cat-lazy",
        PRESETS["nano"].train.batch_size,
    )


def test_no_two_settings_share_a_flag():
    def names(settings):
        for field in fields(settings):
            value = getattr(settings, field.name)
            yield from names(value) if is_dataclass(value) else [field.name]

    every = list(names(PRESETS["paper"]))
    assert len(every) == len(set(every))


@pytest.mark.parametrize("preset", PRESETS)
def test_a_saved_config_reads_back(tmp_path, preset):
    assert read(tmp_path, json.dumps(asdict(PRESETS[preset]))) == PRESETS[preset]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("0.0003", "3e-4"),
        CLEAN.replace("20000", "20_000"),
        CLEAN.replace("20000", '"20000"'),
        CLEAN.replace("20000", "020000"),
        CLEAN.replace("20000", "2e4"),
        CLEAN.replace("learning_rate", "learning-rate"),
        CLEAN.replace("\n", "  # why\r\n") + "runtime:\n",
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        '{\n\t"model": {"wiring": "cat-lazy"},\n\t"train": {"steps":2e4, "learning_rate":3e-4}}',
    ],
)
def test_files_as_people_type_them_give_the_clean_result(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, CLEAN) != PRESETS["nano"]


def test_words_that_yaml_would_take_for_something_else(tmp_path):
    config = read(
        tmp_path, "runtime: {compile: off, wandb: 2027}\nmodel: {pretrained: no, state: none}"
    )
    assert (config.runtime.compile, config.runtime.wandb) == ("off", "2027")
    assert (config.model.pretrained, config.model.state) == (False, "none")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("train:\n  stpes: 3", r"unknown key train\.stpes\. Did you mean steps"),
        ("", "sets nothing"),
        ("steps: 3", r"Did you mean train\.steps"),
        ("train:\n  steps: 3\n  steps: 4", "steps is set twice"),
        ("train:\n  steps: 3\ntrain:\n  seed: 4", "train is set twice"),
        ("train:\n  steps:3", "a space after each colon"),
        ("train:\n\tsteps: 3", "not valid YAML.*line 2"),
        ("train:\n  steps: 2.5", "train.steps is '2.5'"),
        ("train:\n  steps: 20.000", "train.steps is '20.000'"),
        ("train:\n  steps: yes", "train.steps is 'yes'"),
        ("train:\n  steps: 0", "above zero"),
        ("train:\n  learning_rate: 0,001", "learning_rate is '0,001'"),
        ("train:\n  learning_rate: nan", "finite"),
        ("model:\n  wiring: residual", "res-active"),
        ("model:\n  image_size: 100", "multiple of 16"),
        ("[" * 500, "nest at most"),
        ("#" * 70_000, "at most 65536 bytes"),
    ],
    ids=lambda value: value[:24],
)
def test_a_faulty_file_gets_one_message_with_its_name(tmp_path, text, cause):
    with pytest.raises(AffordwireError, match=f"my settings.yaml.*{cause}"):
        read(tmp_path, text)


def test_help_imports_no_torch():
    command = [sys.executable, "-X", "importtime", "-m", "affordwire", "train", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--wiring" in result.stdout and " torch\n" not in result.stderr
