"""`cell-scene show`: the entities, their poses and the joint ranges, with no source connected."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cell_scene.cell.load import load_cell
from cell_scene.cli.output import print_json
from cell_scene.geometry.kinematics import JointKind
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.scene.summary import entities_json, joints_json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a cell, a module, or a file with a scene_binding")
    parser.add_argument(
        "--after", action="append", default=[], metavar="INSTANCE.CAPABILITY", help="run this first; may be repeated"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    cell = load_cell(args.file)
    snapshot = OfflineScene.after(cell, args.after).snapshot
    if args.json:
        print_json({"entities": entities_json(snapshot), "joints": joints_json(snapshot), "digest": cell.digest})
        return 0
    print(_table(("entity", "kind", "collision", "xyz (m)", "xyzw"), list(_entity_rows(snapshot))))
    if joints := list(_joint_rows(snapshot)):
        print(f"\n{_table(('instance', 'joint', 'position'), joints)}")
    return 0


def _entity_rows(snapshot: CellSnapshot) -> Iterator[tuple[str, ...]]:
    entities: dict[str, dict[str, Any]] = entities_json(snapshot)
    for name, entity in entities.items():
        known = entity["xyz"] is not None
        pose = (_numbers(entity["xyz"]), _numbers(entity["xyzw"])) if known else (entity["presence"], "")
        yield name, entity["kind"], entity["collision_role"], *pose


def _numbers(values: Sequence[float]) -> str:
    return " ".join(f"{value:z7.4f}" for value in values)


def _joint_rows(snapshot: CellSnapshot) -> Iterator[tuple[str, ...]]:
    cell = snapshot.cell
    for instance, ranges in joints_json(snapshot).items():
        for local, ends in ranges.items():
            joint = cell.kinematics.movable[cell.kinematics.column[cell.instances[instance].joints[local]]]
            unit = "m" if joint.kind is JointKind.PRISMATIC else "rad"
            yield instance, local, f"{' to '.join(dict.fromkeys(f'{end:g}' for end in ends))} {unit}"


def _table(head: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (head, *rows))
