"""Cells around other people's robots, none of which has an SRDF here."""

import re
import shutil

from support.cells import CellFiles, edit, placed, write_yaml
from support.shared_data import shared_data

QUARTER, HALF = 1.5707963267948966, 3.141592653589793
UR5E_ORIGINS = {
    "base": (0, (0, 0, HALF)),
    "shoulder": (0, (0, 0, HALF)),
    "upperarm": (0.138, (QUARTER, 0, -QUARTER)),
    "forearm": (0.007, (QUARTER, 0, -QUARTER)),
    "wrist1": (-0.127, (QUARTER, 0, 0)),
    "wrist2": (-0.0997, (0, 0, 0)),
    "wrist3": (-0.0989, (QUARTER, 0, 0)),
}
"""The vendor's height and roll, pitch and yaw of each mesh, which OCM's fragment leaves out."""


def real_module(files, name, kind="robot", **keys):
    """A module of one of the outside URDFs."""
    folder = shared_data(f"urdf/{name}")
    geometry = {"urdf_fragment": str(next(folder.glob("*.urdf")))}
    return files.module(name, kind=kind, geometry=geometry, **keys)


def lone_arm(folder, name, joint_state=()):
    files = CellFiles(folder)
    return files.load(modules=[placed("arm", real_module(files, name), joint_state=dict(joint_state))])


def ocm_cell(folder, *, vendor_offsets=True, tool_on="flange", **keys):
    """A copy of OCM's real cell, vouched for, with these keys added. Returns the paths of ours and of theirs."""
    root = shutil.copytree(shared_data("ocm"), folder / "ocm", copy_function=shutil.copyfile)
    theirs = edit(root / "cells/bracket-asm-01/cell.yaml", "robot1.flange", f"robot1.{tool_on}")
    fragment = root / "modules/com.universal-robots.ur5e/urdf/ur5e.urdf.xacro"
    for mesh, (z, rpy) in UR5E_ORIGINS.items() if vendor_offsets else ():
        origin = f'<origin xyz="0 0 {z}" rpy="{" ".join(map(str, rpy))}"/>'
        pattern = rf'<origin [^>]*/>(?=\s*<geometry><mesh filename="[^"]*collision/{mesh}.stl)'
        text, count = re.subn(pattern, origin, fragment.read_text())
        assert count
        fragment.write_text(text)
    trusted = [module.name for module in (root / "modules").iterdir() if module.name in theirs.read_text()]
    return write_yaml(root / "ours.yaml", {"extends": str(theirs), "trust_fragments": trusted, **keys}), theirs
