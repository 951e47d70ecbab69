"""The text of the files that `init` writes. They refer to the user's files, and copy nothing from them."""

import os
import re
from collections.abc import Mapping
from math import inf
from pathlib import Path
from textwrap import indent

import yaml

from cell_scene.cell.files.module_file import FILL_IN
from cell_scene.cell.files.schemas import schema_text
from cell_scene.cell.importers.workcell import NewModule, StartingPosture, Workcell
from cell_scene.geometry.kinematics import JointKind

_CAPABILITY_HINT = """\
# Until a capability actuates a joint, planners avoid its whole travel. For example:
# capabilities:
# - name: close
#   actuates: [{{joint: {joint}, to: {to}, units: {unit}}}]
#   nominal_duration_s: 0.5
#   timeout_s: 3
"""


def module_path(workcell: Workcell, module: NewModule, folder: Path) -> Path:
    return folder / "modules" / _module_id(workcell, module) / "module.yaml"


def module_files(workcell: Workcell, folder: Path) -> dict[Path, str]:
    """The manifests, and the schemas that ``folder`` lacks. The first is that of the whole description."""
    files = {
        module_path(workcell, module, folder): _module_text(workcell, module, folder) for module in workcell.modules
    }
    schemas = {folder / "schemas" / f"{word}.schema.json": word for word in ("cell", "module")}
    return files | {path: schema_text(word) for path, word in schemas.items() if not path.exists()}


def cell_text(workcell: Workcell, starts: Mapping[str, StartingPosture]) -> str:
    """``starts`` has the start of each instance, by its name."""
    whole = workcell.modules[0]
    content = {
        "kind": "cell",
        "id": f"local.cell.{whole.name}",
        "world_frame": workcell.fragment.root,
        "modules": [_instance(workcell, module, starts[module.name]) for module in workcell.modules],
    }
    return _with_schema("schemas/cell", content) + _planners(workcell) + _gates(workcell) + _plc(workcell)


def _module_id(workcell: Workcell, module: NewModule) -> str:
    whole = f"local.{workcell.modules[0].name}"
    return f"{whole}.{module.name}" if module.top_links else whole


def _reference(workcell: Workcell, module: NewModule) -> str:
    return f"{_module_id(workcell, module)}@1.0.0"


def _instance(workcell: Workcell, module: NewModule, start: StartingPosture) -> dict[str, object]:
    at_the_origin = {"pose": {"xyz_mm": [0, 0, 0], "rpy_deg": [0, 0, 0]}}
    entry = {
        "instance": module.name,
        "module": _reference(workcell, module),
        "mount": {"section_of": workcell.modules[0].name} if module.top_links else at_the_origin,
        "posture": start.state,
        "joint_state": dict(start.positions),
    }
    return {key: value for key, value in entry.items() if value}


def _planners(workcell: Workcell) -> str:
    """One move_group holds one world, so with several robots the user must choose whose."""
    robots = [module.name for module in workcell.modules if module.kind == "robot"]
    if not workcell.user_files.is_moveit_config or not robots:
        return ""
    planners = [{"robot": name} for name in robots]
    text = _yaml({"planners": [*planners, {"name": "move_group", "backend": "moveit", "robot": robots[0]}]})
    if len(robots) == 1:
        return text
    return _commented("To keep move_group's scene true for one of the robots:", text)


def _gates(workcell: Workcell) -> str:
    driven = [module for module in workcell.modules if module.kind == "robot" and module.controller]
    gates = [
        {"robot": module.name, "controller": module.controller, "name": f"{module.name}_gate"} for module in driven
    ]
    title = "To have each trajectory checked before the controller gets it, send it to a gate:"
    return _commented(title, _yaml({"gates": gates})) if gates else ""


def _plc(workcell: Workcell) -> str:
    modules = {
        module.name: {"strokes": {state: {"valve": FILL_IN, "done": FILL_IN} for state in module.states}}
        for module in workcell.modules
        if _has_capabilities(module)
    }
    title = f"Where the PLC shows each stroke. Replace each {FILL_IN}, or publish PackMLStatus on `packml`."
    sources = [{"opcua": {"url": FILL_IN}, "modules": modules}]
    return _commented(title, _yaml({"packml_sources": sources})) if modules else ""


def _has_capabilities(module: NewModule) -> bool:
    return module.kind != "robot" and bool(module.states)


def _module_text(workcell: Workcell, module: NewModule, folder: Path) -> str:
    if module.top_links:
        geometry: dict[str, object] = {
            "section_of": _reference(workcell, workcell.modules[0]),
            "top_links": list(module.top_links),
        }
    else:
        geometry = _whole_geometry(workcell, module_path(workcell, module, folder).parent)
    mechanical = {"geometry": _Block(geometry)} | (
        {"measured_joints": list(module.measured)} if module.measured else {}
    )
    module_id = _module_id(workcell, module)
    content = {
        "ocm_version": "1.1",
        "id": module_id,
        "revision": "1.0.0",
        "kind": module.kind,
        "mechanical": mechanical,
    }
    return _with_schema("../../schemas/module", content) + _capabilities(module)


def _capabilities(module: NewModule) -> str:
    if _has_capabilities(module):
        capabilities = [{"name": state, "named_state": state, "timeout_s": FILL_IN} for state in module.states]
        title = (
            "# Give each `timeout_s` the longest that the stroke may take, and add its usual `nominal_duration_s`.\n"
        )
        return title + _yaml({"capabilities": capabilities})
    if module.kind == "robot" or not module.joints:
        return ""
    first = next(iter(module.joints.values()))
    units = "m" if first.kind is JointKind.PRISMATIC else "rad"
    return _CAPABILITY_HINT.format(joint=ascii(first.name), to=first.upper if first.upper < inf else 0, unit=units)


def _whole_geometry(workcell: Workcell, start: Path) -> dict[str, object]:
    def relative(path: Path) -> str:
        """Absolute where the two share no folder, so that the cell can be moved."""
        path = path.resolve()
        origin = start.resolve()
        return str(path) if os.path.commonpath([path, origin]) == path.anchor else os.path.relpath(path, origin)

    fragment = workcell.fragment
    user_files = workcell.user_files
    geometry: dict[str, object] = {
        "collision_source": "derived",
        "urdf_fragment": relative(fragment.path),
        "srdf": user_files.srdf and relative(user_files.srdf),
        "joint_limits": user_files.joint_limits and relative(user_files.joint_limits),
        "package_paths": list(map(relative, fragment.package_paths)),
        "xacro_args": dict(fragment.xacro_args),
        "use_visuals": bool(workcell.visual_only_links),
    }
    return {key: value for key, value in geometry.items() if value}


def _with_schema(schema: str, content: Mapping[str, object]) -> str:
    return f"# yaml-language-server: $schema={schema}.schema.json\n{_yaml(content)}"


def _commented(title: str, text: str) -> str:
    return f"\n## {title}\n{indent(text, '# ')}"


def _yaml(content: Mapping[str, object]) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)


class _Block(dict[str, object]):
    """A mapping that is written one key to a line."""


class _Dumper(yaml.SafeDumper):
    """Also quotes text that only YAML 1.2 would read as a number, such as 1e3."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.][\d.eEo+-]*$"), list("-+0123456789."))
_Dumper.add_representer(_Block, lambda dumper, block: dumper.represent_mapping("tag:yaml.org,2002:map", block, False))
