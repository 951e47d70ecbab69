"""Checks of a binding against what it is deployed with: the program's contract and the physical environment."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from cell_scene.cell.files.binding_file import Requirements, RootEntry, SceneBindingFile
from cell_scene.cell.files.entry import Name, OpenEntry
from cell_scene.cell.files.located import BLANK
from cell_scene.cell.files.validation import validate
from cell_scene.cell.files.yaml_reader import read_yaml
from cell_scene.model.findings import Findings


class _Simulated(OpenEntry):
    uid: Name | None = None


_Listed = Annotated[tuple[_Simulated, ...] | None, BeforeValidator(lambda value: None if value is BLANK else value)]


class _Simulation(OpenEntry):
    background: _Listed = None
    rigid_object: _Listed = None
    articulation: _Listed = None


class _EnvironmentFile(OpenEntry):
    simulation: _Simulation


def check_contract(binding: SceneBindingFile, requires: Requirements | None, findings: Findings) -> None:
    if requires is not None and requires.scene_contract not in (None, binding.contract_id):
        cause = f"The contract_id is {binding.contract_id!r}, but the file requires {requires.scene_contract!r}."
        remedy = "Make `contract_id` and `requires.scene_contract` the same."
        findings.add("SCENE_CONTRACT_MISMATCH", binding.place("contract_id"), cause, remedy)


def check_environment(binding: SceneBindingFile, environment: Path, findings: Findings) -> None:
    """Each simulation UID must be declared in the environment file, as the same kind of thing."""
    document = read_yaml(environment, findings)
    file = None if document is None else validate(_EnvironmentFile, document, findings)
    if file is None or file.damaged:
        return
    simulation = file.simulation

    def require(entries: tuple[RootEntry, ...], kind: str, *lists: tuple[_Simulated, ...] | None) -> None:
        uids = dict.fromkeys(item.uid for items in lists for item in items or () if item.uid)
        for entry in entries:
            if entry.uid not in uids:
                place = entry.place("simulation_uid" if entry.simulation_uid else "entity_id")
                what = f"The environment {environment.name} has no {kind} with the UID"
                findings.unknown("SCENE_SIMULATION_UID_UNKNOWN", place, what, entry.uid, uids)

    require(binding.rigid_objects, "rigid object", simulation.background, simulation.rigid_object)
    require((*binding.rigidized_articulations, *binding.articulations), "articulation", simulation.articulation)
