import json
import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from affordwire.cli import COMMANDS, main
from affordwire.cli.arguments import expand_home, parse_arguments
from affordwire.cli.eval import Options
from affordwire.evaluation.settings import EvalSettings
from affordwire.study.settings import StudySettings

HEAVY = {"torch", "transformers", "mujoco", "numba", "matplotlib", "scipy", "pyarrow"}


def run(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_help_imports_nothing_heavy():
    result = run(
        "import contextlib, sys\n"
        "from affordwire.cli import COMMANDS, main\n"
        "for command in COMMANDS:\n"
        "    with contextlib.suppress(SystemExit): main([command, '--help'])\n"
        f"sys.exit(sorted({HEAVY} & set(sys.modules)) or 0)"
    )
    assert result.returncode == 0, result.stderr
    assert all(f"affordwire {command}" in result.stdout for command in COMMANDS)


@pytest.mark.parametrize("command", ["label x --out y", "demos --suite libero_goal --out y"])
def test_simulator_commands_name_the_extra(command):
    result = run(
        "import sys; sys.modules.update(h5py=None, mujoco=None, libero=None)\n"
        f"from affordwire.cli import main; main({command.split()})"
    )
    assert result.returncode == 1
    assert "[libero]" in result.stderr and "Traceback" not in result.stderr


def test_doctor_says_once_that_the_simulator_is_missing():
    result = run(
        "import sys; sys.modules.update(mujoco=None)\n"
        "from affordwire.cli import main; main(['doctor'])"
    )
    devices, simulator = result.stdout.splitlines()
    assert result.returncode == 1 and devices.startswith("ok")
    assert "Training and serving work" in simulator and "[libero]" in simulator


def test_doctor_names_a_missing_driver_and_missing_assets(tmp_path):
    result = run(
        "from affordwire import doctor; from affordwire.cli import main\n"
        "del doctor.CHECKS['devices']; main(['doctor'])",
        __EGL_VENDOR_LIBRARY_FILENAMES=str(tmp_path / "none.json"),
        AFFORDWIRE_ASSETS=str(tmp_path),
    )
    lines = {line[6:].partition(":")[0]: line for line in result.stdout.splitlines()}
    assert result.returncode == 1
    assert lines["versions"].startswith("ok") and "mujoco 3.3.2" in lines["versions"]
    assert lines["rendering"].startswith("ok") and "apt-get install libegl1" in lines["rendering"]
    assert lines["assets"].startswith("FAULT") and "AFFORDWIRE_ASSETS" in lines["assets"]


@pytest.mark.slow
def test_quickstart_runs_every_step_once(tmp_path):
    arguments = [
        "quickstart",
        "--out",
        str(tmp_path),
        "--per-task",
        "2",
        "--steps",
        "5",
        "--trials",
        "1",
    ]
    main(arguments)
    assert json.loads((tmp_path / "eval" / "summary.json").read_text())["episodes"] == 4
    assert "<video" in (tmp_path / "report.html").read_text()
    kept = [
        *tmp_path.glob("demos/*/*"),
        *tmp_path.glob("dataset/*/*"),
        tmp_path / "run/model.safetensors",
    ]
    before = [path.stat().st_mtime_ns for path in kept]
    main(arguments)
    assert [path.stat().st_mtime_ns for path in kept] == before


@pytest.mark.parametrize(
    "typed",
    [
        "run --suite libero_goal libero_10 --tasks 1 2 3 7",
        "--suite libero_goal --tasks 1-3 --suite=libero_10 --tasks=7 run",
        "run --suite libero_goal,libero_10 --tasks 1,2,3,7",
        "run --suite libero_goal, libero_10 --tasks 1-3, 7",
        "run --suite libero_goal libero_10 --tasks [1, 2, 3, 7]",
    ],
)
def test_lists_as_people_type_them(typed):
    options = parse_arguments(Options, [*typed.split(), "--out", "o"], "eval")
    assert options.policy == "run"
    assert options.settings == EvalSettings(("libero_goal", "libero_10"), (1, 2, 3, 7))


def test_choices_and_devices_as_people_type_them():
    typed = "StarVLA --dialect=StarVLA --device cuda:1 --out OpenPI"
    options = parse_arguments(Options, typed.split(), "eval")
    assert (options.policy, options.out.name) == ("StarVLA", "OpenPI")
    assert options.settings == EvalSettings(dialect="starvla", device="cuda:1")
    grid = parse_arguments(StudySettings, ["--wirings", "Res-Active,cat_lazy", "BASE"], "study")
    assert grid.wirings == ("res-active", "cat-lazy", "base")


def test_a_tilde_is_the_home_folder_and_a_bad_range_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert expand_home("--out=~/ev") == f"--out={tmp_path}/ev"
    assert [expand_home(kept) for kept in ("ws://host/~a", "a=~/b")] == ["ws://host/~a", "a=~/b"]
    with pytest.raises(SystemExit, match=f"{tmp_path}/none holds no evaluation"):
        main(["film", "~/none"])
    with pytest.raises(SystemExit, match="4-0 is no range"):
        main(["film", "x", "--tasks", "4-0"])


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"affordwire {version('affordwire')}\n"
