"""Compiling a scene without keeping several copies of its meshes and textures."""

import ctypes
import platform
import xml.etree.ElementTree as ET

import mujoco

from affordwire.sim.installation import package_folder

ASSET_CACHE_BYTES = 96 << 20
"""Room for the robot's meshes, which every scene has. MuJoCo's default is 500 MB."""


def compile_model(xml: str) -> mujoco.MjModel:
    """The model of an MJCF text.

    Raises:
        ValueError: MuJoCo's own, if the text is faulty.
    """
    _trim_heap()
    model = mujoco.MjModel.from_xml_string(_with_shared_assets(xml))
    # MuJoCo keeps all that it read for the last model, in case that is to be saved as XML.
    mujoco.MjModel.from_xml_string("<mujoco/>")
    _trim_heap()
    return model


def _with_shared_assets(xml: str) -> str:
    """LIBERO lists an object's meshes and textures again for each instance. Keep the first."""
    root = ET.fromstring(xml)
    for kind in "mesh", "texture":
        firsts, replacements = dict[frozenset, str](), dict[str, str]()
        for assets in root.iterfind("asset"):
            for asset in assets.findall(f"{kind}[@name][@file]"):
                name = asset.attrib["name"]
                first = firsts.setdefault(frozenset(asset.attrib.items() - {("name", name)}), name)
                if first != name:
                    replacements[name] = first
                    assets.remove(asset)
        for user in root.iterfind(f".//*[@{kind}]"):
            user.set(kind, replacements.get(user.attrib[kind], user.attrib[kind]))
    return ET.tostring(root, encoding="unicode")


def limit_asset_cache() -> None:
    """Call this only before a process's first model: MuJoCo can hang when it trims a full cache.

    The pinned MuJoCo exports these two functions, but has no Python binding for them.
    """
    library = ctypes.CDLL(str(next(package_folder("mujoco").glob("*mujoco.*"))))
    library.mj_globalCache.restype = ctypes.c_void_p
    library.mj_setCacheSize.argtypes = ctypes.c_void_p, ctypes.c_size_t
    library.mj_setCacheSize(library.mj_globalCache(), ASSET_CACHE_BYTES)


def _trim_heap() -> None:
    """Give freed memory back to the system, which glibc does not do by itself."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
