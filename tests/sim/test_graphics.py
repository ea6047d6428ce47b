"""GL contexts and Numba's cache, on machines unlike a developer's."""

import os
import subprocess
import sys

import pytest

from affordwire.sim import graphics
from affordwire.sim.graphics import choose_egl_device


def run(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    "steps",
    [
        "open_context(16).free(); import torch; torch.optim.AdamW([torch.zeros(1)])",
        "import mujoco; mujoco.GLContext(16, 16).free(); open_context(16).free()",
    ],
)
@pytest.mark.slow
def test_mesa_and_triton_do_not_crash_the_process(steps):
    assert run(f"from affordwire.sim.graphics import open_context; {steps}").returncode == 0


@pytest.mark.parametrize(
    ("cuda_numbers", "devices"),
    [
        ([2, 0, 1, None], [1, 2, 0, 1]),  # EGL's order is not CUDA's, and Mesa comes last.
        ([None, None, None, 0, None], [3, 3, 3, 3]),  # CUDA_VISIBLE_DEVICES=3
        ([None, 1, None, 0], [3, 1, 3, 1]),  # CUDA_VISIBLE_DEVICES=3,1
        ([None], [None] * 4),
    ],
)
def test_each_rank_draws_on_its_own_gpu(cuda_numbers, devices):
    assert [choose_egl_device(cuda_numbers, rank) for rank in range(4)] == devices


@pytest.mark.parametrize(("chosen", "expected"), [(None, "2"), ("1", "1")])
def test_mujoco_is_told_the_device_unless_the_user_chose_one(monkeypatch, chosen, expected):
    class Context:
        def __init__(self, *size):
            self.device = os.environ["MUJOCO_EGL_DEVICE_ID"]

        def make_current(self):
            pass

    monkeypatch.setattr("mujoco.egl.GLContext", Context)
    monkeypatch.setattr(graphics, "_cuda_numbers", lambda _: [None, 0, 1])
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.delenv("MUJOCO_EGL_DEVICE_ID", raising=False)
    if chosen:
        monkeypatch.setenv("MUJOCO_EGL_DEVICE_ID", chosen)
    assert graphics.open_context(16).device == expected
    assert os.environ.get("MUJOCO_EGL_DEVICE_ID") == chosen


@pytest.mark.parametrize("cache_variable", [False, True])
def test_compiled_code_is_cached_where_the_install_and_home_are_read_only(tmp_path, cache_variable):
    """Nobody can make a folder where a file is, whereas root could ignore permissions."""
    blocked, temporary = tmp_path / "__pycache__", tmp_path / "tmp"
    blocked.touch()
    temporary.mkdir()
    (tmp_path / "installed.py").write_text(
        "from affordwire.sim.jit import jit\n@jit\ndef double(x):\n    return 2 * x\n"
    )
    code = (
        f"import sys; sys.path.append({str(tmp_path)!r}); from installed import double;"
        "print(double(2), sum(double.stats.cache_hits.values()))"
    )
    environment = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(blocked))
    environment["NUMBA_CACHE_DIR"] = str(blocked) if cache_variable else ""
    outputs = [run(code, **environment, TMPDIR=str(temporary)).stdout for _ in range(2)]
    assert outputs == ["4 0\n", "4 1\n"]
    assert [folder.stat().st_mode & 0o777 for folder in temporary.iterdir()] == [0o700]
