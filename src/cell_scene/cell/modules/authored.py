"""Holds an authored module to its word: every component lies inside the collision geometry that moves with it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cell_scene.cell.modules.envelopes import PlacedEnvelope
from cell_scene.cell.modules.tree import LinkTree
from cell_scene.geometry.containment import Enclosure
from cell_scene.geometry.poses import invert
from cell_scene.geometry.shapes import Shape
from cell_scene.geometry.solids import NotASolid
from cell_scene.model.findings import Finding, Findings, Outside, Place

_OUTSIDE = "OCM_COMPONENT_OUTSIDE_COLLISION"


def check_authored(
    module: str,
    mesh: Shape | None,
    envelopes: Sequence[PlacedEnvelope],
    shapes: Mapping[str, Sequence[Shape]],
    tree: LinkTree,
    mesh_place: Place,
    findings: Findings,
) -> None:
    """On the root link only the mesh counts, if there is one; elsewhere, all that is rigid with the link."""
    by_link: defaultdict[str, list[PlacedEnvelope]] = defaultdict(list, {tree.root: []} if mesh else {})
    for envelope in envelopes:
        by_link[envelope.link].append(envelope)
    for link, inside in by_link.items():
        solids = [mesh] if mesh and link == tree.root else _rigid_with(link, shapes, tree)
        if not solids:
            for envelope in inside:
                cause = f"Component {envelope.entry.refdes!r} rides on link {link!r}, which has no collision geometry."
                remedy = "The mesh belongs to the root link: give this link a <collision> around the component."
                outside = Outside(module, link, envelope.box)
                findings.extend([Finding(_OUTSIDE, envelope.entry.place("link"), cause, remedy, outside=outside)])
            continue
        try:
            enclosure = Enclosure(solids)
        except NotASolid as fault:
            cause = f"{str(fault).rstrip('.')}. It has no inside, so nothing can be shown to lie within it."
            place = mesh_place if link == tree.root else inside[0].entry.place("link")
            findings.add("SCENE_MESH_NOT_SOLID", place, cause, "Export it as a closed solid with outward faces.")
            continue
        for envelope in inside:
            _check_inside(module, envelope, enclosure, findings)


def _rigid_with(link: str, shapes: Mapping[str, Sequence[Shape]], tree: LinkTree) -> list[Shape]:
    link_from_root = invert(tree.root_from[link])
    return [
        replace(shape, body_from_shape=link_from_root @ tree.root_from[other] @ shape.body_from_shape)
        for other in tree.rigid_groups[tree.anchor[link]]
        for shape in shapes.get(other, ())
    ]


def _check_inside(module: str, envelope: PlacedEnvelope, enclosure: Enclosure, findings: Findings) -> None:
    if protrusion := enclosure.protrusion(envelope.box):
        x, y, z = protrusion.point_m.round(4) * 1000 + 0.0
        cause = (
            f"Component {envelope.entry.refdes!r} sticks out of the collision geometry by "
            f"{protrusion.distance_m * 1000:.1f} mm, at ({x:.1f}, {y:.1f}, {z:.1f}) mm in link {envelope.link!r}."
        )
        remedy = "Enlarge that geometry, correct the pose, or use `collision_source: derived`."
        outside = Outside(module, envelope.link, protrusion.piece)
        findings.extend([Finding(_OUTSIDE, envelope.entry.place("pose"), cause, remedy, outside=outside)])
