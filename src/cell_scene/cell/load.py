"""From a file to a Cell, or to every reason why not."""

from dataclasses import replace
from pathlib import Path

from cell_scene.cell.binding import check_contract, check_environment
from cell_scene.cell.build.assembly import assemble
from cell_scene.cell.build.placed import Placement, Placements
from cell_scene.cell.build.placement import place_modules
from cell_scene.cell.digest import digest_of_cell
from cell_scene.cell.files.cell_file import CellFile, Placed
from cell_scene.cell.files.extends import with_extended
from cell_scene.cell.files.located import Map
from cell_scene.cell.files.module_file import CarrierFile, ComponentFile, ModuleFile
from cell_scene.cell.files.validation import validate
from cell_scene.cell.files.yaml_reader import read_yaml
from cell_scene.cell.modules.bodies import ModuleContext
from cell_scene.cell.modules.catalog import Catalog, manifest_of
from cell_scene.cell.modules.envelopes import envelope_size
from cell_scene.cell.modules.module import Module, resolve_module
from cell_scene.cell.refused import CellRefused
from cell_scene.model.cell import Cell
from cell_scene.model.findings import Finding, Findings

__all__ = ["CellRefused", "check_file", "load_cell"]


def load_cell(path: str | Path) -> Cell:
    """Reads a cell file with all that it refers to, and runs every check.

    Args:
        path: A cell file. A module's manifest gives that module alone at the origin, named for the end of its ID.

    Returns:
        The immutable cell, in metres and radians. Its ``advisories`` are the findings that refuse nothing.

    Raises:
        CellRefused: A file is missing or has a fault. The error lists all of them.
    """
    path = Path(path)
    findings = Findings()
    document = read_yaml(path, findings)
    cell = None
    if document is not None and _is_component(path, document):
        cause = "This file is a component, which has no place until a module gives it one."
        findings.add("OCM_CELL_INVALID", document.place(), cause, "Name a module or a cell that uses it.")
    elif document is not None:
        cell = _lone_module(path, document, findings) if _is_manifest(document) else _cell(path, document, findings)
    if cell is None or findings.refusal_count:
        raise CellRefused(path, findings, cell)
    return replace(cell, digest=digest_of_cell(cell), advisories=tuple(findings), files=frozenset(findings.files))


def check_file(path: str | Path, environment: Path | None = None) -> tuple[Finding, ...]:
    """Runs the checks of ``load_cell``, and raises nothing for a fault.

    Args:
        path: A cell file, or the manifest of a module, a carrier or a component.
        environment: A simulator's environment file, which must declare each UID of the scene binding.

    Returns:
        Every refusal and advisory, file by file and line by line.
    """
    path = Path(path)
    findings = Findings()
    document = read_yaml(path, findings)
    if document is not None and _is_component(path, document):
        component = validate(ComponentFile, document, findings)
        if component and component.geometry and component.geometry.envelope:
            envelope_size(component.geometry.envelope, findings)
    elif document is not None and _is_manifest(document):
        _module(path, document, findings)
    elif document is not None:
        _cell(path, document, findings, environment)
    return tuple(findings)


def _is_component(path: Path, document: Map) -> bool:
    has_its_keys = document.keys() >= {"revision", "geometry"} and path.name != "module.yaml"
    return "mechanical" not in document and (path.name == "component.yaml" or has_its_keys)


def _is_manifest(document: Map) -> bool:
    return document.get("kind") != "cell" and not document.keys().isdisjoint(("mechanical", "revision"))


def _cell(path: Path, document: Map, findings: Findings, environment: Path | None = None) -> Cell | None:
    merged = with_extended(document, findings)
    file = None if merged is None else validate(CellFile, merged, findings)
    if file is None:
        return None
    if not (file.base or file.modules or file.scene_binding or file.damaged):
        cause = "The file describes nothing that could stand in a cell."
        findings.add("OCM_CELL_INVALID", file.place(), cause, "Add `base`, `modules` or `scene_binding`.")
    if file.scene_binding is not None:
        check_contract(file.scene_binding, file.requires, findings)
        if environment is not None:
            check_environment(file.scene_binding, environment, findings)
    package_paths = [file.folder("package_paths", row) / each for row, each in enumerate(file.package_paths)]
    return assemble(path, file, place_modules(file, package_paths, findings), package_paths, findings)


def _module(path: Path, document: Map, findings: Findings) -> Module | None:
    manifest: ModuleFile | CarrierFile | None
    if path.name == "carrier.yaml" or document.get("kind") == "carrier":
        manifest = manifest_of(CarrierFile, document, findings)
    else:
        manifest = manifest_of(ModuleFile, document, findings)
    return resolve_module(manifest, ModuleContext(Catalog(findings), findings)) if manifest else None


def _lone_module(path: Path, document: Map, findings: Findings) -> Cell | None:
    """Its joints start as near to zero as they can, and it stands in for the signals that it requires."""
    module = _module(path, document, findings)
    if module is None or module.fragment is None:
        return None
    manifest = module.manifest
    name = module.manifest.id.rpartition(".")[2].strip() or module.manifest.id
    required = tuple(each for capability in module.capabilities.values() for each in capability.entry.requires)
    entry = Placed.model_construct(
        module=f"{manifest.id}@{manifest.revision}",
        signals=required,
        requires={each: f"{name}.{each}" for each in required},
    )
    initial = {each.name: min(max(0.0, each.lower), each.upper) for each in module.fragment.joints.values()}
    placements = Placements(
        {name: module},
        {name: Placement(name, entry, module, module.fragment, initial=initial, postures=module.postures)},
    )
    return assemble(path, CellFile(id=manifest.id), placements, (), findings)
