"""The example cells that ship with the package."""

from cell_scene.package_data import CONFIG_DIR

EXAMPLE_CELL = CONFIG_DIR / "cell.yaml"
TENDING_CELL = CONFIG_DIR / "tending.yaml"

PROBE_JOINTS = tuple(f"robot1__joint{number}" for number in range(1, 7))
PROBE_PATH = (
    (-0.424922, 0.528652, 1.669298, 0.0, 0.943642, -0.424922),
    (-0.424922, 0.591645, 1.703817, 0.0, 0.846131, -0.424922),
    (-0.424922, 0.662112, 1.726915, 0.0, 0.752565, -0.424922),
    (-0.424922, 0.709524, 1.735508, 0.0, 0.69656, -0.424922),
    (-0.424922, 0.749111, 1.739129, 0.0, 0.653352, -0.424922),
)
"""Lowers the open fingers into the nest, either side of a seated part, 3 mm from the open left jaw."""
