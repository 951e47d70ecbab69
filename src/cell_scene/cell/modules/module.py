"""A module or carrier type with every check that needs no cell. A module alone and a cell run the same ones."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from cell_scene.cell.files.module_file import CarrierFile, ModuleFile
from cell_scene.cell.modules.bodies import ModuleContext, bodies_of
from cell_scene.cell.modules.capabilities import ModuleCapability, capabilities_of
from cell_scene.cell.modules.datums import check_located, frames_of
from cell_scene.cell.modules.description import Description, description_of, fragment_of
from cell_scene.cell.modules.joint_values import ACTUATION, JointValues
from cell_scene.cell.modules.semantics import Posture
from cell_scene.cell.modules.tree import LinkTree
from cell_scene.cell.urdf import Fragment
from cell_scene.cell.urdf.srdf import DisabledPair
from cell_scene.geometry.kinematics import JointKind
from cell_scene.geometry.poses import Floats
from cell_scene.geometry.shapes import Shape
from cell_scene.model.findings import Findings, Place

MAX_RIGID_LINKS = 500
"""With geometry, and fixed to each other: every pair of them is an allowed contact."""


@dataclass(frozen=True, eq=False)
class Module:
    """All names are local.

    description: All that its files hold, or that those of the whole do. None if they were refused.
    fragment: Its own section of that. None if it was refused.
    allowed: Among its own links, the rigid pairs and the SRDF's.
    """

    manifest: ModuleFile | CarrierFile
    description: Description | None
    fragment: Fragment | None
    shapes: Mapping[str, tuple[Shape, ...]]
    frames: Mapping[str, Floats]
    capabilities: Mapping[str, ModuleCapability]
    signals: tuple[str, ...]
    postures: Mapping[str, Posture]
    allowed: tuple[DisabledPair, ...] = ()

    @property
    def kind(self) -> str:
        return self.manifest.kind if isinstance(self.manifest, ModuleFile) else "carrier"

    @property
    def reference(self) -> str:
        return f"{self.manifest.id}@{self.manifest.revision}"

    @property
    def whole(self) -> Description:
        """``description``, for a module that has a fragment."""
        assert self.description is not None
        return self.description


def resolve_module(manifest: ModuleFile | CarrierFile, context: ModuleContext) -> Module:
    findings = context.findings
    mechanical = manifest.mechanical
    before = findings.refusal_count
    description = _description(manifest, context)
    context = replace(context, package_paths=_package_paths(manifest, context))
    fragment = None
    postures: Mapping[str, Posture] = {}
    if description is not None:
        fragment = fragment_of(mechanical.geometry, description.fragment, context.other_tops, findings)
        postures = description.semantics.states_of(fragment.joints if fragment else {})
    tree = LinkTree(fragment) if fragment else None
    shapes = bodies_of(manifest, fragment, tree, context)
    geometry_is_whole = findings.refusal_count == before and not manifest.damaged
    frames = frames_of(mechanical, findings)
    if mechanical.located:
        check_located(mechanical.located, frames, findings)
    capabilities: dict[str, ModuleCapability] = {}
    signals: tuple[str, ...] = ()
    if isinstance(manifest, ModuleFile):
        capabilities = capabilities_of(manifest, fragment, postures, findings)
        signals = tuple(each.name for each in manifest.comms.signals)
        _check_esi(manifest, context)
    module = Module(manifest, description, fragment, shapes, frames, capabilities, signals, postures)
    if fragment is None or tree is None:
        return module
    _check_joints(module, fragment, findings)
    _check_own_links(module, fragment, findings)
    _check_coverage(module, fragment, tree, findings, geometry_is_whole=geometry_is_whole)
    rigid = [DisabledPair(first, second) for first, second in _rigid_pairs(module, tree, findings)]
    links = fragment.links
    disabled = [pair for pair in module.whole.disabled_pairs if pair.first in links and pair.second in links]
    return replace(module, allowed=(*rigid, *disabled))


def _description(manifest: ModuleFile | CarrierFile, context: ModuleContext) -> Description | None:
    """Its own or, for a section, that of the whole."""
    geometry = manifest.mechanical.geometry
    if geometry.section_of is not None:
        place = geometry.place("section_of")
        whole = context.catalog.find(ModuleFile, geometry.section_of, place)
        if whole is None:
            return None
        if whole.mechanical.geometry.section_of is not None:
            cause = f"{whole.id} is itself a section."
            context.findings.add("SCENE_SECTION_INVALID", place, cause, "Name the module that has the `urdf_fragment`.")
            return None
        manifest = whole
    path = manifest.place().file
    if path not in context.descriptions:
        context.descriptions[path] = description_of(manifest, _package_paths(manifest, context), context.findings)
    return context.descriptions[path]


def _package_paths(manifest: ModuleFile | CarrierFile, context: ModuleContext) -> tuple[Path, ...]:
    geometry = manifest.mechanical.geometry
    return (*(geometry.folder() / path for path in geometry.package_paths), *context.package_paths)


def _check_esi(manifest: ModuleFile, context: ModuleContext) -> None:
    comms = manifest.comms
    if comms.esi is not None and not os.path.isfile(comms.folder() / comms.esi):  # noqa: PTH113 - never raises
        cause = f"The file {comms.esi} does not exist."
        remedy = "Correct the path, or add the file."
        context.findings.add("OCM_NOT_FOUND", comms.place("esi"), cause, remedy, advise=context.trusted)


def _actuations(module: Module) -> dict[str, Place]:
    """Where each joint is first given a target."""
    entries = module.manifest.capabilities if isinstance(module.manifest, ModuleFile) else ()
    named = {
        joint: each.place("named_state")
        for each in entries
        for joint in module.postures.get(each.named_state or "", ())
    }
    return named | {each.joint: each.place("joint") for entry in reversed(entries) for each in entry.actuates}


def _check_own_links(module: Module, fragment: Fragment, findings: Findings) -> None:
    mechanical = module.manifest.mechanical
    for row, name in enumerate(mechanical.own_links):
        if name not in fragment.links:
            place = mechanical.place("own_links", row)
            findings.unknown("OCM_LINK_UNKNOWN", place, "The module's fragment has no link", name, fragment.links)


def _check_joints(module: Module, fragment: Fragment, findings: Findings) -> None:
    mechanical = module.manifest.mechanical
    actuated = _actuations(module)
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
        meant |= {fragment.root} if manifest.mechanical.geometry.source != "derived" else set()
    has_lost = manifest.mechanical.damaged or manifest.lost("components") or any(each.damaged for each in components)
    if has_lost or not meant <= fragment.links.keys():
        return
    remedy = "Give it a <collision>, or a component or a `structure` entry with this `link`."
    visible = {name for name, link in fragment.links.items() if link.has_visual and name not in meant}
    if uncovered := [name for name in fragment.links if name in visible]:
        cause = f"Link {uncovered[0]!r} has a <visual> but no collision geometry, so planners would pass through it."
        if others := uncovered[1:]:
            cause += f" So have {len(others)} more: {', '.join(others[:8])}{', ...' * (len(others) > 8)}."
        by_key = "In `geometry`, cover it with `use_visuals: true`, or list it under `markers` if it is no real body."
        findings.add("SCENE_COLLISION_MISSING", fragment.links[uncovered[0]].place, cause, f"{remedy} {by_key}")
    moving = tree.leaders_that_move(meant | visible)
    for name, place in _actuations(module).items():
        joint = fragment.joints.get(name)
        if joint and joint.kind is not JointKind.FIXED and not joint.mimic and name not in moving:
            cause = f"Joint {name!r} is actuated but moves no collision geometry: link {joint.child!r} has none."
            findings.add("SCENE_JOINT_MOVES_NOTHING", place, cause, remedy)
    is_cut = len(fragment.links) < len(module.whole.fragment.links)
    if not meant and not visible and not is_cut:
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
