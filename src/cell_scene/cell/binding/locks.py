"""The signals that say when an object cannot move."""

from collections.abc import Mapping
from dataclasses import replace

from cell_scene.cell.binding.entries import SceneBindingFile
from cell_scene.cell.conditions import parse_condition
from cell_scene.model.cell import Condition, Instance, SceneObject
from cell_scene.model.findings import Findings, Place


def with_locks(
    objects: Mapping[str, SceneObject], binding: SceneBindingFile, instances: Mapping[str, Instance], findings: Findings
) -> dict[str, SceneObject]:
    """The objects, each with its `locked_when` checked against the signals of the cell's instances."""
    locked = dict(objects)
    for entry in binding.owners:
        if entry.locked_when is not None and entry.entity_id in objects:
            condition = _condition(entry.locked_when, entry.place("locked_when"), instances, findings)
            locked[entry.entity_id] = replace(objects[entry.entity_id], locked_when=condition)
    return locked


def _condition(text: str, place: Place, instances: Mapping[str, Instance], findings: Findings) -> Condition | None:
    comparison = parse_condition(text)
    owner, _, signal = comparison.name.rpartition(".")
    if not comparison.operator or not owner:
        cause = f"{text!r} is not of the form INSTANCE.SIGNAL == VALUE."
        findings.add("SCENE_CONDITION_UNREAD", place, cause, "Write one comparison, such as `stop1.locked == true`.")
        return None
    if owner not in instances:
        findings.unknown("OCM_CONDITION_UNKNOWN_SIGNAL", place, "There is no instance", owner, instances)
        return None
    if signal not in (known := instances[owner].signals):
        findings.unknown("OCM_CONDITION_UNKNOWN_SIGNAL", place, f"{owner!r} has no signal", signal, known)
        return None
    comparison._replace(name=signal).advise_on_text((), place, findings)
    return Condition(owner, signal, comparison.operator, comparison.value)
