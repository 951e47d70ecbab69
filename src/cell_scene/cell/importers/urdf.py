"""The files of a new cell or module around a URDF, which stays where it is."""

import os
import re
from collections.abc import Mapping
from math import inf, pi
from pathlib import Path

import yaml

from cell_scene.cell.files.schemas import schema_text
from cell_scene.cell.urdf import Fragment
from cell_scene.geometry.kinematics import Joint, JointKind

_CAPABILITY_HINT = """\
# Until a capability actuates a joint, planners avoid its whole travel. For example:
# capabilities:
# - name: close
#   actuates: [{{joint: {joint}, to: {to}, units: {unit}}}]
#   nominal_duration_s: 0.5
#   timeout_s: 3
"""


def name_for(urdf: Path) -> str:
    return re.sub(r"[^a-z0-9]+", "_", urdf.name.partition(".")[0].lower()).strip("_") or "machine"


def starter_files(
    fragment: Fragment, folder: Path, name: str, kind: str | None, srdf: Path | None, *, with_cell: bool
) -> dict[Path, str]:
    """The text of each file to write. The first is the one to check. By default, what can move is a robot."""
    leaders = [joint for joint in fragment.joints.values() if joint.kind is not JointKind.FIXED and not joint.mimic]
    module_id, kind = f"local.{name}", kind or ("robot" if leaders else "fixture")
    module_path = folder / "modules" / module_id / "module.yaml"
    files = (
        {folder / "cell.yaml": _with_schema("schemas/cell", _cell(name, module_id, fragment, leaders))}
        if with_cell
        else {}
    )
    mechanical: dict[str, object] = {"geometry": _geometry(fragment, srdf, module_path.parent)}
    hint = ""
    if kind == "robot":
        mechanical["measured_joints"] = [joint.name for joint in leaders]
    elif leaders:
        first = leaders[0]
        unit = "m" if first.kind is JointKind.PRISMATIC else "rad"
        hint = _CAPABILITY_HINT.format(joint=ascii(first.name), to=first.upper if first.upper < inf else 0, unit=unit)
    module = {"ocm_version": "1.1", "id": module_id, "revision": "1.0.0", "kind": kind, "mechanical": mechanical}
    files[module_path] = _with_schema("../../schemas/module", module) + hint
    schemas = {folder / "schemas" / f"{word}.schema.json": word for word in ("cell", "module")}
    return files | {path: schema_text(word) for path, word in schemas.items() if not path.exists()}


def _with_schema(schema: str, content: Mapping[str, object]) -> str:
    text = yaml.dump(content, Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
    return f"# yaml-language-server: $schema={schema}.schema.json\n{text}"


class _Dumper(yaml.SafeDumper):
    """Also quotes text that only YAML 1.2 would read as a number, such as 1e3."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.][\d.eEo+-]*$"), list("-+0123456789."))


def _geometry(fragment: Fragment, srdf: Path | None, start: Path) -> dict[str, object]:
    def relative(path: Path) -> str:
        """Absolute where the two share no folder, so that the cell can be moved."""
        path, origin = path.resolve(), start.resolve()
        return str(path) if os.path.commonpath([path, origin]) == path.anchor else os.path.relpath(path, origin)

    geometry: dict[str, object] = {
        "collision_source": "authored",
        "urdf_fragment": relative(fragment.path),
        "collision": relative(fragment.path),
        "srdf": srdf and relative(srdf),
        "package_paths": list(map(relative, fragment.package_paths)),
        "xacro_args": dict(fragment.xacro_args),
    }
    return {key: value for key, value in geometry.items() if value}


def _cell(name: str, module_id: str, fragment: Fragment, leaders: list[Joint]) -> dict[str, object]:
    instance: dict[str, object] = {
        "instance": name,
        "module": f"{module_id}@1.0.0",
        "mount": {"pose": {"xyz_mm": [0, 0, 0], "rpy_deg": [0, 0, 0]}},
    }
    if limited := [joint for joint in leaders if joint.name not in fragment.limit_faults]:
        instance["joint_state"] = {joint.name: _start_of(joint) for joint in limited}
    return {"kind": "cell", "id": f"local.cell.{name}", "world_frame": fragment.root, "modules": [instance]}


def _start_of(joint: Joint) -> float:
    """Zero, unless that is outside the limits or near one end of a long swing, where an arm is folded into itself."""
    spare = 0.1 if joint.kind is JointKind.REVOLUTE and joint.upper - joint.lower > pi / 2 else 0.0
    return 0.0 if joint.lower + spare <= 0 <= joint.upper - spare else round((joint.lower + joint.upper) / 2, 9)
