"""Loads Tesseract, or says why it cannot and how to fix that."""

import atexit
import os
import tempfile
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from cell_scene.errors import CellSceneError


class TesseractUnavailable(CellSceneError):
    def __init__(self, cause: str) -> None:
        if "GLIBCXX" in cause or "CXXABI" in cause:
            remedy = (
                "It needs the C++ runtime of GCC 13 or later, as on Ubuntu 24.04 and Debian 13. On an older system, "
                "install into a conda-forge environment (`micromamba create -n cell python=3.12 pip libstdcxx`), "
                "and `export LD_LIBRARY_PATH=$CONDA_PREFIX/lib`, so that no other package loads the old one first."
            )
        else:
            remedy = "Install it with `pip install tesseract-robotics-nanobind==0.35.0.8`, on Python 3.12."
        super().__init__(f"Tesseract cannot be loaded: {cause}. {remedy}")


@cache
def require_tesseract() -> None:
    """Call this before importing ``tesseract_robotics``."""
    os.environ.setdefault("TRAJOPT_LOG_THRESH", "ERROR")  # Unset, TrajOpt writes a hint to standard output.
    # On import it writes to one fixed folder under the temporary one, which fails for a machine's second user.
    shared = tempfile.tempdir
    tempfile.tempdir = _private_folder().name
    try:
        import_module("tesseract_robotics.tesseract_collision")
    except ImportError as error:
        raise TesseractUnavailable(str(error)) from error
    finally:
        tempfile.tempdir = shared


@cache
def _private_folder() -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="cell-scene-")
    atexit.register(folder.cleanup)
    return folder


def new_discrete_manager() -> Any:
    """An empty Bullet manager. FCL is never used: it crashes on some meshes, and cannot cast."""
    return _factory().createDiscreteContactManager("BulletDiscreteBVHManager")


@cache
def _factory() -> Any:
    """Kept for good, because its managers run code from the plugins that it holds open."""
    require_tesseract()
    from tesseract_robotics.tesseract_collision import ContactManagersPluginFactory
    from tesseract_robotics.tesseract_common import GeneralResourceLocator

    return ContactManagersPluginFactory(contact_plugins_path().read_text(), GeneralResourceLocator())


def contact_plugins_path() -> Path:
    """By path, since a TESSERACT_RESOURCE_PATH of the user's own hides the wheel's packages."""
    support: Path = import_module("tesseract_robotics").get_tesseract_support_path()
    return support / "urdf" / "contact_manager_plugins.yaml"
