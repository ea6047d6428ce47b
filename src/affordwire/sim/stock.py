"""Stock LIBERO, imported without its prompts, its printing or its files in the home folder."""

import contextlib
import importlib
import io
import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from affordwire.errors import AffordwireError
from affordwire.sim.installation import (
    INSTALL_EGL,
    assets_folder,
    package_folder,
    simulator_versions,
)


@contextlib.contextmanager
def suppress_output() -> Iterator[None]:
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


@cache
def libero_envs() -> ModuleType:
    """The module `libero.libero.envs`, set to read the chosen assets."""
    simulator_versions()
    users = Path(os.environ.get("LIBERO_CONFIG_PATH", "~/.libero"), "config.yaml").expanduser()
    logging.getLogger("robosuite_logs").disabled = True
    with (
        suppress_output(),
        tempfile.TemporaryDirectory() as config,
        _variables(LIBERO_CONFIG_PATH=config),
    ):
        import libero.libero

        libero.libero._assets_path_cache = str(assets_folder())
        if not os.access(users, os.R_OK):
            libero.libero.get_libero_path = libero.libero.get_default_path_dict().__getitem__
        try:
            _import_robosuite()
            import libero.libero.envs
        except ModuleNotFoundError:
            raise
        except (ImportError, AttributeError) as error:  # How OpenCV and PyOpenGL miss a library.
            raise AffordwireError(f"LIBERO does not load ({error}). {INSTALL_EGL}") from error
    libero.libero.config_file = str(users)  # For the user's own calls to stock LIBERO.
    return libero.libero.envs


def import_modules(modules: Sequence[str]) -> None:
    """Import LIBERO, and then the user's modules, which register their own classes with it.

    Args:
        modules: Names of modules, or paths of `.py` files. Each runs once in a process.

    Raises:
        AffordwireError: If one is missing, or fails.
    """
    libero_envs()
    for module in modules:
        try:
            if module.endswith(".py"):
                _import_file(Path(module).expanduser().resolve())
            else:
                with _searching(Path.cwd()):
                    importlib.import_module(module)
        except Exception as error:
            raise AffordwireError(
                f"{module} cannot be imported ({type(error).__name__}: {error}). "
                "--modules takes names of Python modules, and paths of .py files."
            ) from error


def _import_robosuite() -> None:
    if "robosuite" in sys.modules:
        return
    importlib.import_module("affordwire.sim.jit")  # robosuite needs Numba's cache folder too.
    macros = _run_file("robosuite.macros", package_folder("robosuite") / "macros.py")
    backend = os.environ.get("MUJOCO_GL")
    # It would log to /tmp/robosuite.log, which fails once another user owns that file.
    vars(macros).update(FILE_LOGGING_LEVEL=None, MUJOCO_GPU_RENDERING=backend != "disable")
    # It asserts that the EGL device's number is a CUDA device's, and it overwrites MUJOCO_GL.
    with _variables(MUJOCO_EGL_DEVICE_ID=None, MUJOCO_GL=backend):
        vars(importlib.import_module("robosuite")).update(macros=macros)


def _import_file(path: Path) -> None:
    # LIBERO refuses to register a class twice, and the user may have imported the file already.
    for module in list(sys.modules.values()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if file and file.endswith(path.name) and Path(file).resolve() == path:
            return
    with _searching(path.parent):
        _run_file(str(path) if path.stem in sys.modules else path.stem, path)


def _run_file(name: str, path: Path) -> ModuleType:
    spec = spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


@contextlib.contextmanager
def _searching(folder: Path) -> Iterator[None]:
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))


@contextlib.contextmanager
def _variables(**values: str | None) -> Iterator[None]:
    """Set environment variables for a block. None unsets one."""

    def assign(values: dict[str, str | None]) -> None:
        for name, value in values.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value

    before = {name: os.environ.get(name) for name in values}
    assign(values)
    try:
        yield
    finally:
        assign(before)
