"""A module's capabilities, checked against its own fragment and signals."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from cell_scene.cell.conditions import Comparison, parse_condition
from cell_scene.cell.files.module_file import CapabilityEntry, CarrierFile, ModuleFile
from cell_scene.cell.modules.joint_values import ACTUATION, JointValues
from cell_scene.cell.modules.semantics import Posture
from cell_scene.cell.units import UNITS, unit_factor
from cell_scene.cell.urdf import Fragment
from cell_scene.model.findings import Findings

_NO_TIMEOUT_S = 1e9


@dataclass(frozen=True)
class ModuleCapability:
    """A capability before a cell gives its joints and signals their cell-wide names."""

    entry: CapabilityEntry
    timeout_s: float
    targets: Mapping[str, float]
    preconditions: tuple[Comparison, ...]
    postconditions: tuple[Comparison, ...]

    @property
    def actuated(self) -> list[str]:
        """The joints that it names, even where their targets were refused."""
        return list(dict.fromkeys([*(each.joint for each in self.entry.actuates), *self.targets]))


def booleans_of(manifest: ModuleFile | CarrierFile) -> set[str]:
    signals = manifest.comms.signals if isinstance(manifest, ModuleFile) else ()
    return {signal.name for signal in signals if signal.type == "bool"}


def capabilities_of(
    manifest: ModuleFile, fragment: Fragment | None, postures: Mapping[str, Posture], findings: Findings
) -> dict[str, ModuleCapability]:
    signals = [signal.name for signal in manifest.comms.signals]
    booleans = booleans_of(manifest)
    capabilities: dict[str, ModuleCapability] = {}
    for entry in manifest.capabilities:
        if entry.name in capabilities:
            line = capabilities[entry.name].entry.place().line
            cause = f"The capability {entry.name!r} is already defined, on line {line}."
            findings.add("SCENE_NAME_CONFLICT", entry.place("name"), cause, "Rename one of them.")
        if entry.on_timeout == "hold" and manifest.state_machine.abort_safe is False:
            cause = f"{entry.name!r} holds on a timeout, but the module says that it is not abort_safe."
            remedy = "Use `on_timeout: abort`, or correct `abort_safe`."
            findings.add("OCM_TIMEOUT_DISPOSITION_CONFLICT", entry.place("on_timeout"), cause, remedy)
        known = (
            None
            if manifest.lost("comms") or manifest.comms.lost("signals")
            else dict.fromkeys([*signals, *entry.requires])
        )
        before, after = (
            tuple(_conditions(entry, key, known, booleans, findings)) for key in ("preconditions", "postconditions")
        )
        targets = _targets(entry, fragment, findings)
        if fragment is not None:
            targets = _named_targets(entry, fragment, postures, findings) | targets
        capabilities.setdefault(
            entry.name, ModuleCapability(entry, _timeout_s(entry, findings), targets, before, after)
        )
    return capabilities


def _timeout_s(entry: CapabilityEntry, findings: Findings) -> float:
    if not isinstance(entry.timeout_s, str):
        return entry.timeout_s
    cause = "This `timeout_s` is still to be filled in. Until then a stroke that hangs is never noticed."
    findings.add("SCENE_FILL_IN", entry.place("timeout_s"), cause, "Write the longest time that it may take.")
    return _NO_TIMEOUT_S


def _named_targets(
    entry: CapabilityEntry, fragment: Fragment, postures: Mapping[str, Posture], findings: Findings
) -> dict[str, float]:
    if entry.named_state is None:
        return {}
    place = entry.place("named_state")
    if entry.named_state not in postures:
        what = "For this module's joints, the SRDF has no state"
        findings.unknown("SCENE_STATE_UNKNOWN", place, what, entry.named_state, postures)
    values = JointValues(fragment, ACTUATION, findings)
    stated = postures.get(entry.named_state, {})
    checked = {name: values.within_limits(fragment.joints[name], to, place) for name, to in stated.items()}
    return {name: to for name, to in checked.items() if to is not None}


def _conditions(
    entry: CapabilityEntry, key: str, known: Collection[str] | None, booleans: Collection[str], findings: Findings
) -> Iterator[Comparison]:
    for index, text in enumerate(getattr(entry, key)):
        comparison = parse_condition(text)
        place = entry.place(key, index)
        if known is not None and comparison.name not in known:
            what = "Neither `comms.signals` nor this capability's `requires` has"
            findings.unknown("OCM_CONDITION_UNKNOWN_SIGNAL", place, what, comparison.name or text, known)
        elif comparison.operator:
            comparison.advise_on_text(booleans, place, findings)
            if not (comparison.name in booleans and isinstance(comparison.value, str)):
                yield comparison
        else:
            cause = f"{text!r} is not of the form NAME == VALUE, so it is never evaluated."
            findings.add("SCENE_CONDITION_UNREAD", place, cause, "Write one comparison to a line.", advise=True)


def _targets(entry: CapabilityEntry, fragment: Fragment | None, findings: Findings) -> dict[str, float]:
    places = {}
    for actuation in entry.actuates:
        if actuation.joint in places:
            cause = f"{entry.name!r} actuates joint {actuation.joint!r} twice."
            findings.add("OCM_ACTUATION_CONFLICT", actuation.place("joint"), cause, "Keep the one that is meant.")
        places[actuation.joint] = actuation.place("joint")
        unit_factor(actuation.units, UNITS, actuation.place("units"), findings)
    if fragment is None:
        return {}
    values = JointValues(fragment, ACTUATION, findings)
    targets = {}
    for actuation in entry.actuates:
        joint = values.movable(actuation.joint, actuation.place("joint"))
        if joint is not None and actuation.units in UNITS:
            position = values.converted(joint, actuation.to, actuation.units, actuation.place("to"))
            if position is not None:
                targets[joint.name] = position
    return values.of_leaders(targets, places)
