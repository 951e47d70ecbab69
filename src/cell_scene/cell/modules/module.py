"""A module or carrier type with every check that needs no cell. A module alone and a cell run the same ones."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from cell_scene.cell.files.entry import Entry
from cell_scene.cell.files.module_file import CarrierFile, ModuleFile
from cell_scene.cell.modules.bodies import Context, bodies_of
from cell_scene.cell.modules.capabilities import Verb, verbs_of
from cell_scene.cell.modules.datums import check_located, frames_of
from cell_scene.cell.modules.joint_values import ACTUATION, JointValues
from cell_scene.cell.modules.tree import LinkTree
from cell_scene.cell.urdf import Fragment, Link, MeshRefused, find_file, read_srdf, read_urdf
from cell_scene.cell.urdf.srdf import DisabledPair
from cell_scene.geometry.kinematics import JointKind
from cell_scene.geometry.poses import Floats
from cell_scene.geometry.shapes import Shape
from cell_scene.model.findings import Findings, Place

MAX_RIGID_LINKS = 500
"""With geometry, and fixed to each other: every pair of them is an allowed contact."""


@dataclass(frozen=True, eq=False)
class Module:
    """All names are local. ``fragment`` is None if it was refused. ``allowed``: the rigid pairs and the SRDF's."""

    manifest: ModuleFile | CarrierFile
    fragment: Fragment | None
    shapes: Mapping[str, tuple[Shape, ...]]
    frames: Mapping[str, Floats]
    verbs: Mapping[str, Verb]
    signals: tuple[str, ...]
    allowed: tuple[DisabledPair, ...]

    @property
    def kind(self) -> str:
        return self.manifest.kind if isinstance(self.manifest, ModuleFile) else "carrier"


def resolve_module(manifest: ModuleFile | CarrierFile, context: Context) -> Module:
    findings, mechanical = context.findings, manifest.mechanical
    own_paths = [mechanical.geometry.folder() / path for path in mechanical.geometry.package_paths]
    context = replace(context, package_paths=(*own_paths, *context.package_paths))
    before = findings.refusal_count
    fragment = _fragment_of(manifest, context)
    tree = LinkTree(fragment) if fragment else None
    shapes = bodies_of(manifest, fragment, tree, context)
    geometry_is_whole = findings.refusal_count == before and not manifest.damaged
    frames = frames_of(mechanical, findings)
    if mechanical.located:
        check_located(mechanical.located, frames, findings)
    verbs: dict[str, Verb] = {}
    signals: tuple[str, ...] = ()
    if isinstance(manifest, ModuleFile):
        verbs, signals = verbs_of(manifest, fragment, findings), tuple(each.name for each in manifest.comms.signals)
        _check_esi(manifest, context)
    module = Module(manifest, fragment, shapes, frames, verbs, signals, ())
    if fragment is None or tree is None:
        return module
    _check_joints(module, fragment, findings)
    _check_coverage(module, fragment, tree, findings, geometry_is_whole=geometry_is_whole)
    rigid = [DisabledPair(first, second) for first, second in _rigid_pairs(module, tree, findings)]
    allowed = [*rigid, *srdf_pairs(mechanical.geometry, fragment, findings)]
    return replace(module, allowed=tuple(allowed))


def srdf_pairs(entry: Entry, fragment: Fragment, findings: Findings) -> tuple[DisabledPair, ...]:
    """From the file that the entry's `srdf` names, if it does."""
    path = _file_at(entry, "srdf", fragment.package_paths, findings) if "srdf" in entry.written else None
    if path is None:
        return ()
    findings.files.add(path)
    pairs, found = read_srdf(path, fragment)
    findings.extend(found)
    return pairs


def _file_at(entry: Entry, key: str, package_paths: Sequence[Path], findings: Findings) -> Path | None:
    if (name := getattr(entry, key)) is None:
        return None
    try:
        return find_file(name, entry.folder(key), package_paths)
    except MeshRefused as refusal:
        findings.add("OCM_NOT_FOUND", entry.place(key), refusal.cause.replace("The mesh", "The file"), refusal.remedy)
        return None


def _fragment_of(manifest: ModuleFile | CarrierFile, context: Context) -> Fragment | None:
    """A module without a fragment is one link, `origin`."""
    geometry, place = manifest.mechanical.geometry, manifest.place("mechanical", "geometry")
    if geometry.urdf_fragment is None:
        link = Link("origin", (), has_visual=False, has_collision=False, place=place)
        is_lost = geometry.lost("urdf_fragment") or "geometry" in manifest.mechanical.written.lost
        return None if is_lost else Fragment(place.file, link.name, {link.name: link}, {}, {}, {}, (), (), {})
    path = _file_at(geometry, "urdf_fragment", context.package_paths, context.findings)
    if path is None:
        return None
    arguments = {
        key: str(each).lower() if isinstance(each, bool) else str(each) for key, each in geometry.xacro_args.items()
    }
    fragment, found = read_urdf(path, context.package_paths, arguments)
    context.findings.extend(found)
    padded = [link for link in fragment.links.values() if link.name != link.name.strip()] if fragment else []
    for link in padded:
        cause = f"The link name {link.name!r} begins or ends with a space, so it cannot be part of an ID."
        context.findings.add("SCENE_URDF_INVALID", link.place, cause, "Remove the space.")
    return None if padded else fragment


def _check_esi(manifest: ModuleFile, context: Context) -> None:
    comms = manifest.comms
    if comms.esi is not None and not os.path.isfile(comms.folder() / comms.esi):  # noqa: PTH113 - never raises
        cause, remedy = f"The file {comms.esi} does not exist.", "Correct the path, or add the file."
        context.findings.add("OCM_NOT_FOUND", comms.place("esi"), cause, remedy, advise=context.trusted)


def _actuations(module: Module) -> dict[str, Place]:
    entries = module.manifest.capabilities if isinstance(module.manifest, ModuleFile) else ()
    return {each.joint: each.place("joint") for entry in reversed(entries) for each in entry.actuates}


def _check_joints(module: Module, fragment: Fragment, findings: Findings) -> None:
    mechanical, actuated = module.manifest.mechanical, _actuations(module)
    for index, name in enumerate(mechanical.measured_joints):
        JointValues(fragment, ACTUATION, findings).movable(name, mechanical.place("measured_joints", index))
    followed = {joint.mimic.leader for joint in fragment.joints.values() if joint.mimic}
    for name, joint in fragment.joints.items():
        if joint.kind is JointKind.FIXED or joint.mimic or name in actuated:
            continue
        place = fragment.joint_places[name]
        # One turn covers a lone revolute joint without limits; nothing covers a slide.
        if name in fragment.limit_faults and (joint.kind is JointKind.PRISMATIC or name in followed):
            cause = f"Joint {name!r} {fragment.limit_faults[name]}, so the space that it can reach has no bound."
            findings.add("SCENE_JOINT_UNBOUNDED", place, cause, 'Add <limit lower="..." upper="..."/>.')
        if name not in mechanical.measured_joints and not module.manifest.damaged:
            cause = f"No capability actuates joint {name!r}; unless it is measured, planners avoid its whole travel."
            remedy = "Add it to a capability's `actuates`, or to `mechanical.measured_joints`."
            findings.add("OCM_JOINT_UNACTUATED", place, cause, remedy)


def _check_coverage(
    module: Module, fragment: Fragment, tree: LinkTree, findings: Findings, *, geometry_is_whole: bool
) -> None:
    """Finds what can be seen or can move, and yet has no collision geometry."""
    manifest = module.manifest
    components = manifest.components if isinstance(manifest, ModuleFile) else ()
    meant = {name for name, link in fragment.links.items() if link.has_collision} | module.shapes.keys()
    if not geometry_is_whole:  # Geometry that was declared and refused has its finding already.
        meant |= {entry.link or fragment.root for entry in manifest.mechanical.structure}
        meant |= {entry.link or fragment.root for entry in components}
        meant |= {fragment.root} if manifest.mechanical.geometry.collision_source != "derived" else set()
    has_lost = manifest.mechanical.damaged or manifest.lost("components") or any(each.damaged for each in components)
    if has_lost or not meant <= fragment.links.keys():
        return
    remedy = "Give it a <collision>, or a component or a `structure` entry with this `link`."
    visible = {name for name, link in fragment.links.items() if link.has_visual and name not in meant}
    for name in (name for name in fragment.links if name in visible):
        cause = f"Link {name!r} has a <visual> but no collision geometry, so planners would pass through it."
        findings.add("SCENE_COLLISION_MISSING", fragment.links[name].place, cause, remedy)
    moving = tree.leaders_that_move(meant | visible)
    for name, place in _actuations(module).items():
        joint = fragment.joints.get(name)
        if joint and joint.kind is not JointKind.FIXED and not joint.mimic and name not in moving:
            cause = f"Joint {name!r} is actuated but moves no collision geometry: link {joint.child!r} has none."
            findings.add("SCENE_JOINT_MOVES_NOTHING", place, cause, remedy)
    if not meant and not visible:
        cause = f"{manifest.id} has no collision geometry at all."
        remedy = "Add `components`, `mechanical.structure`, or <collision> elements to its fragment."
        findings.add("SCENE_COLLISION_MISSING", manifest.place("mechanical", "geometry"), cause, remedy)


def _rigid_pairs(module: Module, tree: LinkTree, findings: Findings) -> list[tuple[str, str]]:
    groups = [[link for link in group if link in module.shapes] for group in tree.rigid_groups.values()]
    if max(map(len, groups)) > MAX_RIGID_LINKS:
        cause = f"Over {MAX_RIGID_LINKS} links with geometry are fixed to each other."
        place = module.manifest.place("mechanical", "geometry")
        findings.add("SCENE_INPUT_TOO_LARGE", place, cause, "Merge them: a link can hold many <collision> elements.")
        return []
    return [pair for group in groups for pair in combinations(group, 2)]
