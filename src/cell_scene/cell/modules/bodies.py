"""The collision geometry of each link of a module, from all that its manifest declares."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cell_scene.cell.files.module_file import CarrierFile, GeometryEntry, ModuleFile
from cell_scene.cell.modules.catalog import Catalog
from cell_scene.cell.modules.description import Description
from cell_scene.cell.modules.envelopes import advise_on_overlaps, link_of, place_envelopes
from cell_scene.cell.modules.tree import LinkTree
from cell_scene.cell.shapes import shape_of
from cell_scene.cell.urdf import Fragment, MeshRefused, find_file, load_mesh
from cell_scene.geometry.shapes import Shape
from cell_scene.model.findings import Findings, Place


@dataclass(frozen=True)
class ModuleContext:
    """What a module is resolved with.

    trusted: The cell vouches for this module's fragment.
    other_tops: The links at which the cell's other sections of its description begin.
    descriptions: Those that have been read, by the path of their manifest.
    """

    catalog: Catalog
    findings: Findings
    package_paths: Sequence[Path] = ()
    trusted: bool = False
    other_tops: frozenset[str] = frozenset()
    descriptions: dict[Path, Description | None] = field(default_factory=dict)


def bodies_of(
    manifest: ModuleFile | CarrierFile, fragment: Fragment | None, tree: LinkTree | None, context: ModuleContext
) -> dict[str, tuple[Shape, ...]]:
    """By local link name, with no empty tuple. The fragment's own <collision> elements and `structure` always count."""
    findings = context.findings
    geometry = manifest.mechanical.geometry
    source = geometry.source
    shapes: defaultdict[str, list[Shape]] = defaultdict(list)
    for name, link in (fragment.links if fragment else {}).items():
        shapes[name] += link.shapes
    for entry in manifest.mechanical.structure:
        owner = link_of(entry, fragment, findings)
        shape = shape_of(entry, findings, context.package_paths)
        if owner and shape:
            shapes[owner].append(shape)
    components = manifest.components if isinstance(manifest, ModuleFile) else ()
    envelopes = place_envelopes(components, source, fragment, context.catalog, findings)
    before = findings.refusal_count
    mesh = _root_mesh(manifest, fragment, context)
    if tree is None:
        return {}
    if mesh:
        shapes[tree.root].append(mesh)
    if source != "authored":
        for envelope in envelopes:
            shapes[envelope.link].append(envelope.box)
        advise_on_overlaps(envelopes, tree.root_from, findings)
    elif (mesh or envelopes) and findings.refusal_count == before:
        from cell_scene.cell.modules.authored import check_authored  # Loads manifold3d.

        check_authored(manifest.id, mesh, envelopes, shapes, tree, geometry.place("collision"), findings)
    return {link: tuple(found) for link, found in shapes.items() if found}


def _root_mesh(manifest: ModuleFile | CarrierFile, fragment: Fragment | None, context: ModuleContext) -> Shape | None:
    """The mesh that `collision` names, where it counts; findings for what a source, or the lack of one, asks for."""
    findings = context.findings
    geometry = manifest.mechanical.geometry
    source = geometry.source
    place = geometry.place("collision")
    if geometry.lost("collision_source", "collision") or "geometry" in manifest.mechanical.written.lost:
        return None
    needs_source = source is None and isinstance(manifest, ModuleFile)
    if needs_source:
        _report_missing_source(manifest, context)
    code = "OCM_AUTHORED_COLLISION_MISSING" if source else "OCM_NOT_FOUND"
    if geometry.collision is None:
        if source == "authored" or (needs_source and not manifest.revision.startswith("0.")):
            remedy = "Add `collision:` with a mesh, or with the fragment's path if its <collision> elements are all."
            place = manifest.place("mechanical", "geometry")
            findings.add(code, place, f"{manifest.id} names no collision mesh.", remedy, advise=context.trusted)
        return None
    try:
        path = find_file(geometry.collision, geometry.folder(), context.package_paths)
    except MeshRefused as refusal:
        if source != "derived":
            findings.add(code, place, refusal.cause, refusal.remedy, advise=context.trusted)
        return None
    findings.files.add(path)
    if _is_fragment(path, geometry, fragment):
        return None
    if source == "derived" or (needs_source and geometry.urdf_fragment):
        return _spare_mesh(path, fragment, place, findings)
    try:
        return load_mesh(path)
    except MeshRefused as refusal:
        findings.add(refusal.code, place, refusal.cause, refusal.remedy)
        return None


def _spare_mesh(path: Path, fragment: Fragment | None, place: Place, findings: Findings) -> Shape | None:
    """A module that is not authored needs no mesh. One that it has may still show more than the rest does."""
    if fragment is None or any(map(path.samefile, fragment.files)):
        return None
    try:
        mesh = load_mesh(path)
    except MeshRefused as refusal:
        findings.add(refusal.code, place, f"{refusal.cause} It is left out.", refusal.remedy, advise=True)
        return None
    cause = f"The module is not authored, and yet has the mesh {path.name}, which is added to its root link."
    remedy = "Remove `collision` if the mesh is out of date, or use `collision_source: authored`."
    findings.add("SCENE_MESH_ADDED", place, cause, remedy)
    return mesh


def _is_fragment(path: Path, geometry: GeometryEntry, fragment: Fragment | None) -> bool:
    return geometry.collision == geometry.urdf_fragment or (fragment is not None and path.samefile(fragment.path))


def _report_missing_source(manifest: ModuleFile | CarrierFile, context: ModuleContext) -> None:
    cause = f"{manifest.id} has no collision_source, so nothing shows that its geometry is complete."
    remedy = "Add `collision_source: derived` or `collision_source: authored` to `mechanical.geometry`"
    if context.trusted:
        remedy = f"Its fragment is used, as `trust_fragments` asks. {remedy}."
    else:
        remedy += f", or vouch for its fragment in the cell with `trust_fragments: [{manifest.id}]`."
    place = manifest.place("mechanical", "geometry")
    context.findings.add("OCM_COLLISION_SOURCE_MISSING", place, cause, remedy, advise=context.trusted)
