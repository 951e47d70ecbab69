"""What objects say of the cell's modules: the signals of locks and slots, and the capabilities that make parts."""

from collections.abc import Mapping
from dataclasses import replace

from cell_scene.cell.conditions import parse_condition
from cell_scene.cell.files.binding_file import RigidObjectEntry, SceneBindingFile
from cell_scene.model.cell import Condition, Instance, SceneObject
from cell_scene.model.findings import Findings, Place


def with_references(
    objects: Mapping[str, SceneObject], binding: SceneBindingFile, instances: Mapping[str, Instance], findings: Findings
) -> dict[str, SceneObject]:
    """Checks each reference. Returns the objects, each with its `locked_when`."""
    locks = {}
    for entry in binding.owners:
        if entry.locked_when is not None:
            locks[entry.entity_id] = _condition(entry.locked_when, entry.place("locked_when"), instances, findings)
        if isinstance(entry, RigidObjectEntry):
            _check_object(entry, instances, findings)
    locked = dict(objects)
    for name, spec in objects.items():
        for declared_as in locks.keys() & {name, *spec.groups}:
            locked[name] = replace(spec, locked_when=locks[declared_as])
    return locked


def _check_object(entry: RigidObjectEntry, instances: Mapping[str, Instance], findings: Findings) -> None:
    for row, name in enumerate(entry.slots.filled if entry.slots else ()):
        _has_signal(name, entry.place("slots", "filled", row), instances, findings)
    if (made := entry.becomes) is None:
        return
    owner, _, capability = made.by.rpartition(".")
    known = [f"{name}.{each}" for name, instance in instances.items() for each in instance.capabilities]
    if owner not in instances or capability not in instances[owner].capabilities:
        findings.unknown("OCM_UNKNOWN_OP", made.place("by"), "There is no capability", made.by, known)
    if made.held_in is not None and made.held_in not in instances:
        findings.unknown("SCENE_ENTITY_UNKNOWN", made.place("held_in"), "There is no instance", made.held_in, instances)


def _has_signal(name: str, place: Place, instances: Mapping[str, Instance], findings: Findings) -> bool:
    known = [f"{owner}.{signal}" for owner, instance in instances.items() for signal in instance.signals]
    if name not in known:
        findings.unknown("OCM_CONDITION_UNKNOWN_SIGNAL", place, "There is no signal", name, known)
    return name in known


def _condition(text: str, place: Place, instances: Mapping[str, Instance], findings: Findings) -> Condition | None:
    comparison = parse_condition(text)
    owner, _, signal = comparison.name.rpartition(".")
    if not comparison.operator or not owner:
        cause = f"{text!r} is not of the form INSTANCE.SIGNAL == VALUE."
        findings.add("SCENE_CONDITION_UNREAD", place, cause, "Write one comparison, such as `stop1.locked == true`.")
        return None
    if not _has_signal(comparison.name, place, instances, findings):
        return None
    comparison._replace(name=signal).advise_on_text((), place, findings)
    return Condition(owner, signal, comparison.operator, comparison.value)
