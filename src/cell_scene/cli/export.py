"""`cell-scene export`: writes the cell, or the cell after some capabilities, for another planner."""

import argparse
import re
import sys
from pathlib import Path

from cell_scene.cell.load import load_cell
from cell_scene.errors import CellSceneError, did_you_mean
from cell_scene.geometry.poses import IDENTITY, Floats, invert
from cell_scene.model.cell import Cell
from cell_scene.planners.curobo.scenes import REPRESENTATIONS
from cell_scene.planners.export.obstacles import curobo_yaml, moveit_scene
from cell_scene.planners.export.urdf import UrdfExport, srdf_of
from cell_scene.scene.offline import OfflineScene
from cell_scene.world.world import World, world_of
from cell_scene.writing import write_files

_SUFFIXES = {"curobo": ".yml", "moveit": ".scene", "urdf": ".urdf", "srdf": ".srdf"}
_OUR_SRDF = re.compile(
    rb'<\?xml version="1.0"\?>\n<robot name="[^"]*"/?>\n'
    rb'(\s*<(group name="manipulator"|group_state name="exported" |joint name=|/\w+>'
    rb'|disable_collisions [^<>]*reason="(Rigid|Exempt)")[^<>]*>?\n)*+'
)
"""An SRDF as export leaves it. One with a group, a pair or a comment of somebody's own does not match."""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cell", type=Path, metavar="CELL")
    add("--to", required=True, choices=list(_SUFFIXES), help="with --out, urdf also writes the SRDF and the meshes")
    add("--after", action="append", default=[], metavar="INSTANCE.CAPABILITY", help="run this first; may be repeated")
    add("--out", type=Path, metavar="PATH", help="a file, or a folder that exists; standard output by default")
    add("--robot", metavar="INSTANCE", help="the robot that the planner moves; the first planner's by default")
    add("--frame", help="for curobo and moveit: the world frame or a link; the robot's root link by default")
    add("--as", dest="shapes", choices=REPRESENTATIONS, help="for curobo: the kind of obstacle; mesh by default")


def run(args: argparse.Namespace) -> int:
    if (args.shapes and args.to != "curobo") or (args.frame and args.to in ("urdf", "srdf")):
        args.parser.error("--as goes with --to curobo, and --frame with --to curobo or moveit")
    cell = load_cell(args.cell)
    snapshot = OfflineScene.after(cell, args.after).snapshot
    if not snapshot.trusted:
        reasons = "\n".join(map(str, snapshot.reasons))
        raise CellSceneError(f"Nothing was written, because the export would not contain the cell.\n{reasons}")
    world = world_of(snapshot, args.robot or cell.planners[0].robot)
    out = args.out / f"cell{_SUFFIXES[args.to]}" if args.out and args.out.is_dir() else args.out
    beside: dict[Path, str | bytes] = {}
    if args.to == "urdf":
        text, beside = _urdf(world, out)
    elif args.to == "srdf":
        text = srdf_of(world)
    else:
        text = _obstacles(world, args)
    if out is None:
        sys.stdout.write(text)
    else:
        _write(cell, out, text, beside)
    return 0


def _urdf(world: World, out: Path | None) -> tuple[str, dict[Path, str | bytes]]:
    """The URDF, and the files that go beside it."""
    export = UrdfExport(world, out and out.with_name(f"{out.stem}_meshes"))
    if export.boxed:
        _note(f"Boxes stand in for the meshes of {', '.join(sorted(export.boxed))}. With --out, meshes are written.")
    if out is None:
        return export.urdf, {}
    srdf = out.with_name(f"{out.stem}.srdf")
    if srdf == out:
        raise CellSceneError(f"The URDF and its SRDF would both be {out}. End --out in .urdf.")
    if srdf.exists() and not (srdf.is_file() and _OUR_SRDF.fullmatch(srdf.read_bytes())):
        raise CellSceneError(
            f"{srdf} would be replaced too, and is not as export writes it, so nothing was written. "
            "Move it away, or choose another --out."
        )
    return export.urdf, {srdf: export.srdf, **export.meshes}


def _write(cell: Cell, out: Path, text: str, beside: dict[Path, str | bytes]) -> None:
    for path in (out, *beside):
        if path.exists() and any(map(path.samefile, cell.files)):
            raise CellSceneError(f"The cell is read from {path}, so nothing was written. Choose another --out.")
    for folder in {path.parent for path in beside} - {out.parent}:
        folder.mkdir(exist_ok=True)
    write_files({out: text, **beside})


def _obstacles(world: World, args: argparse.Namespace) -> str:
    cell = world.cell
    frame = args.frame or (cell.instances[world.robot].root_link if world.robot else cell.world_frame)
    frame_from_world = _frame_from_world(world, frame)
    _note(f"Poses are in the frame {frame}.")
    if not world.obstacles:
        _note(f"The export is empty: the cell holds nothing but {world.robot} and what rides on it.")
    if world.mounted:
        _note(f"The robot's own model must hold what rides on it: {', '.join(world.mounted)}. --to urdf writes that.")
    if args.to == "moveit":
        return moveit_scene(world, frame_from_world)
    if args.shapes == "sphere":
        _note("cuRobo's checker skips spheres. Load them with Scene.create(...).get_obb_world().")
    return curobo_yaml(world, frame_from_world, args.shapes or "mesh")


def _frame_from_world(world: World, frame: str) -> Floats:
    cell = world.cell
    if frame in cell.kinematics.link_row:
        return invert(world.snapshot.poses[cell.entity_row[frame]])
    if frame != cell.world_frame:
        known = [cell.world_frame, *cell.kinematics.link_ids]
        raise CellSceneError(f"{frame!r} is neither the world frame nor a link.{did_you_mean(frame, known)}")
    return IDENTITY


def _note(text: str) -> None:
    print(text, file=sys.stderr)
