"""The files that a manifest's `geometry` names, read once however many modules are cut from them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cell_scene.cell.files.entry import Entry
from cell_scene.cell.files.module_file import CarrierFile, GeometryEntry, ModuleFile
from cell_scene.cell.modules.planning_limits import read_planning_limits, with_higher_speeds
from cell_scene.cell.modules.sections import joints_above, section_of
from cell_scene.cell.modules.semantics import Semantics, semantics_of
from cell_scene.cell.modules.xacro_args import judge_xacro_args
from cell_scene.cell.urdf import Fragment, Link, MeshRefused, find_file, read_urdf
from cell_scene.cell.urdf.srdf import DisabledPair, disabled_pairs, parse_srdf
from cell_scene.model.cell import JointLimits
from cell_scene.model.findings import Findings

_SECTION_INVALID = "SCENE_SECTION_INVALID"


@dataclass(frozen=True, eq=False)
class Description:
    """A whole URDF, with what its SRDF and its joint_limits.yaml add. All names are its own."""

    fragment: Fragment
    disabled_pairs: tuple[DisabledPair, ...] = ()
    semantics: Semantics = field(default_factory=Semantics)
    planning_limits: Mapping[str, JointLimits] = field(default_factory=dict)


def description_of(
    manifest: ModuleFile | CarrierFile, package_paths: Sequence[Path], findings: Findings
) -> Description | None:
    """None if it is refused. A module without a fragment is one link, `origin`."""
    geometry = manifest.mechanical.geometry
    if geometry.urdf_fragment is None:
        if geometry.lost("urdf_fragment", "section_of") or "geometry" in manifest.mechanical.written.lost:
            return None
        place = manifest.place("mechanical", "geometry")
        link = Link("origin", (), has_visual=False, has_collision=False, place=place)
        fragment: Fragment | None = Fragment(place.file, link.name, {link.name: link}, {}, {}, {}, (), (), {})
    else:
        fragment = _read_fragment(geometry, package_paths, findings)
    if fragment is None:
        return None
    fragment = _without_markers(geometry, fragment, findings)
    findings.files.update(fragment.files)
    judge_xacro_args(geometry, fragment, findings)
    limits_path = _file_at(geometry, "joint_limits", package_paths, findings)
    limits = {} if limits_path is None else read_planning_limits(limits_path, fragment, findings)
    pairs, semantics = srdf_of(geometry, fragment, findings)
    return Description(with_higher_speeds(fragment, limits), pairs, semantics, limits)


def srdf_of(entry: Entry, fragment: Fragment, findings: Findings) -> tuple[tuple[DisabledPair, ...], Semantics]:
    """From the file that the entry's `srdf` names, if it does."""
    path = _file_at(entry, "srdf", fragment.package_paths, findings) if "srdf" in entry.written else None
    if path is None:
        return (), Semantics()
    findings.files.add(path)
    robot, found = parse_srdf(path, fragment)
    findings.extend(found)
    if robot is None:
        return (), Semantics()
    pairs, found = disabled_pairs(robot, path, fragment)
    findings.extend(found)
    return pairs, semantics_of(robot, fragment)


def fragment_of(
    geometry: GeometryEntry, whole: Fragment, other_tops: Collection[str], findings: Findings
) -> Fragment | None:
    """The module's own section of the description. ``other_tops`` are where the cell's other sections begin."""
    if not geometry.top_links and not other_tops:
        return whole
    above = joints_above(whole)
    if unknown := [(row, link) for row, link in enumerate(geometry.top_links) if link not in above]:
        what = f"Below its root, {whole.path.name} has no link"
        for row, link in unknown:
            findings.unknown("OCM_LINK_UNKNOWN", geometry.place("top_links", row), what, link, above)
        return None
    if len({above[link].parent for link in geometry.top_links}) > 1:
        cause = "These links hang on different parents, so they are no one section."
        findings.add(_SECTION_INVALID, geometry.place("top_links"), cause, "Name the link that carries them all.")
        return None
    section = section_of(whole, geometry.top_links or [whole.root], other_tops)
    for name, joint in section.joints.items():
        if joint.mimic and joint.mimic.leader not in section.joints:
            cause = f"Joint {name!r} mimics {joint.mimic.leader!r}, which is in another section."
            findings.add(_SECTION_INVALID, whole.joint_places[name], cause, "Cut so that both are in one module.")
            return None
    return section


def _file_at(entry: Entry, key: str, package_paths: Sequence[Path], findings: Findings) -> Path | None:
    if (name := getattr(entry, key)) is None:
        return None
    try:
        return find_file(name, entry.folder(key), package_paths)
    except MeshRefused as refusal:
        findings.add("OCM_NOT_FOUND", entry.place(key), refusal.cause.replace("The mesh", "The file"), refusal.remedy)
        return None


def _read_fragment(geometry: GeometryEntry, package_paths: Sequence[Path], findings: Findings) -> Fragment | None:
    path = _file_at(geometry, "urdf_fragment", package_paths, findings)
    if path is None:
        return None
    arguments = {
        key: str(each).lower() if isinstance(each, bool) else str(each) for key, each in geometry.xacro_args.items()
    }
    fragment, found = read_urdf(
        path, package_paths, arguments, use_visuals=geometry.use_visuals, markers=geometry.markers
    )
    findings.extend(found)
    padded = [link for link in fragment.links.values() if link.name != link.name.strip()] if fragment else []
    for link in padded:
        cause = f"The link name {link.name!r} begins or ends with a space, so it cannot be part of an ID."
        findings.add("SCENE_URDF_INVALID", link.place, cause, "Remove the space.")
    return None if padded else fragment


def _without_markers(geometry: GeometryEntry, fragment: Fragment, findings: Findings) -> Fragment:
    """A marker's visual asks for no geometry."""
    links = dict(fragment.links)
    for row, name in enumerate(geometry.markers):
        place = geometry.place("markers", row)
        if name not in links:
            findings.unknown("OCM_LINK_UNKNOWN", place, f"{fragment.path.name} has no link", name, links)
        elif links[name].has_collision:
            cause = f"Link {name!r} has a <collision>, so it stays a body."
            findings.ignored(place, cause, "Remove it from `markers`, or remove that element.", hides=False)
        else:
            links[name] = replace(links[name], has_visual=False)
    return replace(fragment, links=links)
