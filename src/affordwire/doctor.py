"""Checks of the installation. Each runs in its own process, as a broken driver can end one."""

import platform
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec

from affordwire.errors import REINSTALL, AffordwireError
from affordwire.sim.installation import INSTALL_EGL, assets_folder, simulator_versions
from affordwire.workers import Worker, WorkerDied


@dataclass(frozen=True)
class Finding:
    name: str
    healthy: bool
    detail: str
    """What was found or, for a fault, its cause and how to mend it."""


def examine() -> Iterator[Finding]:
    if find_spec("mujoco"):
        yield from map(_check, CHECKS)
        return
    yield _check("devices")
    detail = f"not installed. Training and serving work without it. For the rest, run {REINSTALL}."
    yield Finding("simulator", False, detail)


def _check(name: str) -> Finding:
    with closing(Worker(lambda: _run)) as worker:
        worker.send(name)
        try:
            return Finding(name, True, worker.receive())
        except WorkerDied:
            return Finding(name, False, f"the check crashed. {CHECKS[name][1]}")
        except AffordwireError as error:
            return Finding(name, False, str(error))


def _run(name: str) -> str:
    check, remedy = CHECKS[name]
    try:
        return check()
    except AffordwireError:
        raise
    except ModuleNotFoundError as error:
        raise AffordwireError(f"{error.name} is not installed. Run {REINSTALL}.") from None
    except Exception as error:
        raise AffordwireError(f"{type(error).__name__}: {error}. {remedy}") from None


def _devices() -> str:
    import torch

    from affordwire.model.hardware import choose_device, describe_device

    count, device = torch.cuda.device_count(), describe_device(choose_device("auto"))
    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers"))
    return f"Python {platform.python_version()}, {libraries}; {device}; GPUs: {count}"


def _versions() -> str:
    return ", ".join(f"{name} {number}" for name, number in simulator_versions().items())


def _rendering() -> str:
    from affordwire.sim.cameras import describe_renderer
    from affordwire.sim.graphics import open_context, renderer_name

    try:
        context = open_context(16)
    except AffordwireError as error:
        return f"{describe_renderer()}. Only scenes with shadows or the like need OpenGL: {error}"
    opengl = renderer_name()
    context.free()
    return f"{describe_renderer()}, and {opengl} for scenes with shadows or the like"


def _simulation() -> str:
    """Settle the scene that MuJoCo 3.4's contacts break, with its meshes and textures."""
    from affordwire.conventions import Rendering
    from affordwire.sim.world import World
    from affordwire.suites.tasks import find_tasks

    world = World(find_tasks(["libero_spatial"], [5])[0], Rendering())
    world.start_trial(0, seed=7)
    if not world.environment.holds(["on", "akita_black_bowl_1", "glazed_rim_porcelain_ramekin_1"]):
        raise AffordwireError(
            f"a bowl slid off its ramekin, so the physics differs. Run {REINSTALL}."
        )
    world.images()
    return "a LIBERO scene builds, settles and renders"


CHECKS: dict[str, tuple[Callable[[], str], str]] = {
    "devices": (_devices, "Install torch and transformers again."),
    "versions": (_versions, f"Run {REINSTALL}."),
    "assets": (lambda: str(assets_folder()), f"Run {REINSTALL}."),
    "rendering": (_rendering, INSTALL_EGL),
    "simulation": (_simulation, "Mend the faults above first."),
}
