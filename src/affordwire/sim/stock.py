"""Stock LIBERO, imported without its prompts, its printing or its files in the home folder."""

import contextlib
import io
import logging
import os
import tempfile
import warnings
from collections.abc import Iterator
from functools import cache
from types import ModuleType
from unittest import mock

from affordwire.errors import AffordwireError
from affordwire.sim.installation import INSTALL_EGL, assets_folder, simulator_versions


@contextlib.contextmanager
def suppress_output() -> Iterator[None]:
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


@cache
def libero_envs() -> ModuleType:
    """The module `libero.libero.envs`, set to read the chosen assets."""
    simulator_versions()
    logging.getLogger("robosuite_logs").disabled = True
    with (
        suppress_output(),
        tempfile.TemporaryDirectory() as config,
        mock.patch.dict(os.environ, LIBERO_CONFIG_PATH=config),
        # robosuite opens /tmp/robosuite.log, which fails once another user owns that file.
        mock.patch("logging.FileHandler", lambda _: logging.NullHandler()),
    ):
        import libero.libero

        libero.libero._assets_path_cache = str(assets_folder())
        try:
            import libero.libero.envs
        except ModuleNotFoundError:
            raise
        except (ImportError, AttributeError) as error:  # How OpenCV and PyOpenGL miss a library.
            raise AffordwireError(f"LIBERO does not load ({error}). {INSTALL_EGL}") from error

    return libero.libero.envs
