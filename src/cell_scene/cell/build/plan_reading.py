"""Flattens a plan into steps, and checks each against the modules that it names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isfinite
from types import MappingProxyType

import numpy as np

from cell_scene.cell.build.frames import FrameTable
from cell_scene.cell.build.loops import Items
from cell_scene.cell.build.move_reading import MoveReader
from cell_scene.cell.build.placed import Placement, Placements
from cell_scene.cell.files.cell_file import CellFile
from cell_scene.cell.files.module_file import Parameter
from cell_scene.cell.files.plan_file import FeatureEntry, StepEntry
from cell_scene.cell.files.validation import shown
from cell_scene.cell.modules.capabilities import ModuleCapability
from cell_scene.cell.units import UNITS
from cell_scene.geometry.poses import Floats, frozen, pose_from_xyz_rpy
from cell_scene.model.cell import Capability, Cell
from cell_scene.model.findings import Findings, Place
from cell_scene.model.plan import Feature, OpStep, Step

MAX_STEPS = 100_000

_INVALID = "SCENE_PLAN_INVALID"
_FEATURES = "part.features."
_UNIT_ENDINGS = ("_mm", "_deg", "_rad")


def read_plan(
    file: CellFile, cell: Cell, placements: Placements, frames: FrameTable, findings: Findings
) -> tuple[Step, ...]:
    for tray in cell.trays.values():
        if (frame := frames.find(tray.frame, file.place("scene_binding"))) is not None:
            for slot in tray.slots:
                frames.add(slot.name, frame, slot.frame_from_slot, file.place("frames", slot.name))
    reader = _StepReader(file, cell, placements, frames, findings)
    if reader.count(file.plan) > MAX_STEPS:
        cause = f"With its loops written out, the plan has over {MAX_STEPS:,} steps."
        findings.add("SCENE_INPUT_TOO_LARGE", file.place("plan"), cause, "Split it into several plans.")
        return ()
    return tuple(reader.steps(file.plan, Items(findings), 1))


def _capability_of(cell: Cell, instance: str, name: str) -> Capability | None:
    """None where the file is refused."""
    return cell.instances[instance].capabilities.get(name) if instance in cell.instances else None


def _with_branch(steps: list[Step], branch: tuple[Step, ...]) -> list[Step]:
    """It is for each capability among them that has none of its own, or else for the last step."""
    owners = [step for step in steps if isinstance(step, OpStep) and not step.on_fail] or steps[-1:]
    chosen = set(owners)
    return [replace(step, on_fail=step.on_fail + branch) if step in chosen else step for step in steps]


class _StepReader:
    """Loops repeat entries, so features are worked out once."""

    def __init__(
        self, file: CellFile, cell: Cell, placements: Placements, frames: FrameTable, findings: Findings
    ) -> None:
        self._file = file
        self._cell = cell
        self._placements = placements
        self._findings = findings
        self._moves = MoveReader(file, cell, placements, frames, findings)
        self._features: dict[str, Feature] = {}

    def count(self, entries: Sequence[StepEntry]) -> int:
        """At least as many steps as would be checked."""
        total = 0
        for entry in entries:
            inner = len(self._items_of(entry)) * max(self.count(entry.sequence or ()), 1)
            total += max(inner, 1) * (1 + self.count(entry.on_fail))
        return total

    def steps(self, entries: Sequence[StepEntry], items: Items, first_number: int) -> list[Step]:
        steps: list[Step] = []
        for entry in entries:
            number = first_number + len(steps)
            own: list[Step] = []
            if entry.module is not None and (step := self._step(entry, items, number)) is not None:
                own.append(step)
            for item in self._items_of(entry) if entry.sequence else ():
                inner = items if entry.for_each is None else items.within(entry.item_name, item)
                own += self.steps(entry.sequence or (), inner, number + len(own))
            if branch := self.steps(entry.on_fail, items, number):
                if not own:
                    cause = "This step moves nothing, so nothing says where its `on_fail` starts. It is not checked."
                    remedy = "Put `on_fail` on the capability that can fail."
                    self._findings.add("SCENE_RECOVERY_UNCHECKED", entry.place("on_fail"), cause, remedy)
                own = _with_branch(own, tuple(branch))
            steps += own
        return steps

    def _items_of(self, entry: StepEntry) -> Sequence[object]:
        """One, if it is no loop."""
        loop: str | Sequence[object] | None = entry.for_each
        if not isinstance(loop, str):
            return [None] if loop is None else loop
        trays = self._cell.trays
        if loop not in trays:
            self._findings.unknown(
                _INVALID, entry.place("for_each"), "This is no list, and there is no tray", loop, trays
            )
            return ()
        return [
            {"name": each.name, "row": each.row, "column": each.column, "layer": each.layer}
            for each in trays[loop].slots
        ]

    def _step(self, entry: StepEntry, items: Items, number: int) -> Step | None:
        name = items.text(entry.module)
        self._placements.check_name(name, "OCM_UNKNOWN_MODULE", entry.place("module"), self._findings)
        if entry.op is None:
            robot = self._placements.placed.get(name)
            return self._moves.read(entry, items, robot, number) if robot else None
        label = entry.step and items.text(entry.step)
        op = items.text(entry.op)
        at = entry.at and items.text(entry.at)
        params = {key: items.filled(value) for key, value in entry.params.items()}
        module = self._placements.modules.get(name)
        if module and op in module.capabilities:
            self._check_params(entry, params, module.capabilities[op])
            self._judge_unread(entry, module.capabilities[op])
            self._judge_lengths(entry, module.capabilities[op], _capability_of(self._cell, name, op))
        elif module and not module.manifest.lost("capabilities"):
            self._findings.unknown(
                "OCM_UNKNOWN_OP", entry.place("op"), f"{name!r} has no capability", op, module.capabilities
            )
        feature = self._feature(at, entry.place("at")) if at else None
        label = label or f"{name}.{op}" + (f" at {feature.name}" if feature else "")
        return OpStep(number, label, entry.place(), name, op, MappingProxyType(params), feature)

    def _check_params(self, entry: StepEntry, params: Mapping[str, object], verb: ModuleCapability) -> None:
        declared = verb.entry.parameters
        for name, value in params.items():
            place = entry.place("params", name)
            if name not in declared:
                if not verb.entry.lost("parameters"):
                    self._findings.unknown(
                        "OCM_UNKNOWN_PARAM", place, f"{verb.entry.name!r} has no parameter", name, declared
                    )
            elif wanted := _unmet(declared[name], value):
                cause = f"The parameter {name!r} is {shown(value)}, and must be {wanted}."
                self._findings.add("OCM_PARAM_OUT_OF_BOUNDS", place, cause, "Correct it; decimals take a point.")

    def _judge_unread(self, entry: StepEntry, verb: ModuleCapability) -> None:
        if entry.binds:
            cause = "`binds` is not read, so `verify` checks later steps where the file has the part."
            remedy = "Cover the largest correction with `margin_mm`, and check the corrected path before it runs."
            self._findings.ignored(entry.place("binds"), cause, remedy, hides=False)
        motion = verb.entry.motion
        if entry.at is None and motion is not None and (motion.approach_mm or motion.retract_mm):
            cause = f"Without `at`, the approach and retreat in the `motion` of {verb.entry.name!r} are not checked."
            self._findings.ignored(entry.place("op"), cause, "Add `at`, or write them as moves.", hides=False)

    def _judge_lengths(self, entry: StepEntry, verb: ModuleCapability, capability: Capability | None) -> None:
        """A length or an angle among the parameters may change the motion, and we would not know."""
        assumed = capability is not None and bool(capability.targets.keys() - capability.settles_within.keys())
        for name in (name for name in entry.params if name in verb.entry.parameters):
            if str(verb.entry.parameters[name].unit) not in UNITS and not name.endswith(_UNIT_ENDINGS):
                continue
            place = entry.place("params", name)
            if assumed:
                cause = f"The parameter {name!r} changes no target, so the joints would be taken to end at `to`."
                remedy = "Say where they can end with `settles_within`, or give each value its own capability."
                self._findings.ignored(place, cause, remedy, hides=True)
            elif entry.at is not None:
                cause = f"The parameter {name!r} moves nothing in `verify`, which stops the tool at the feature."
                self._findings.ignored(place, cause, "If the tool goes further, put the feature there.", hides=False)

    def _feature(self, at: str, place: Place) -> Feature | None:
        part = self._file.part
        name = at.removeprefix(_FEATURES)
        if name in self._features and at.startswith(_FEATURES):
            return self._features[name]
        if not at.startswith(_FEATURES):
            self._findings.add(_INVALID, place, f"{at!r} is no feature of the part.", f"Write {_FEATURES}NAME.")
            return None
        holder = self._datum_holder(place)
        if name not in part.features:
            if not self._file.lost("part") and not part.lost("features"):
                self._findings.unknown(_INVALID, place, "The part has no feature", name, part.features)
            return None
        datum_from_feature = _pose_of(part.features[name], self._findings)
        if holder is None or datum_from_feature is None:
            return None
        kinematics = self._cell.kinematics
        link = holder.id_of(holder.fragment.root)
        link_from_feature = frozen(holder.module.frames["part_datum"] @ datum_from_feature)
        world_from_link = self._cell.initial_poses[kinematics.link_row[link]]
        self._features[name] = Feature(name, link, link_from_feature, frozen(world_from_link @ link_from_feature))
        return self._features[name]

    def _datum_holder(self, place: Place) -> Placement | None:
        part = self._file.part
        code = "OCM_PART_DATUM_UNDECLARED"
        holders = {name: each for name, each in self._placements.placed.items() if "part_datum" in each.module.frames}
        carriers = [name for name, each in holders.items() if each.module.kind == "carrier"]
        chosen = [part.seated_in] if part.seated_in else carriers or list(holders)
        if len(chosen) == 1 and chosen[0] in holders:
            return holders[chosen[0]]
        if len(chosen) > 1:
            cause = f"{' and '.join(chosen[:4])} each have a part_datum, so it is not known where the part is."
            self._findings.add(code, place, cause, "Name one with `part: {seated_in: INSTANCE}`.")
        elif self._placements.lost_some or len(self._placements.placed) < len(self._placements.modules):
            return None
        elif part.seated_in:
            self._findings.unknown(code, part.place("seated_in"), "There is no part_datum in", part.seated_in, holders)
        else:
            remedy = "Add `part_datum` to the `frames` of the fixture or carrier that holds the part."
            self._findings.add(code, place, "This step works on the part, but nothing says where the part is.", remedy)
        return None


def _pose_of(feature: FeatureEntry, findings: Findings) -> Floats | None:
    """Z along the normal, by the shortest turn."""
    if feature.xyz_mm is None or not any(feature.normal):
        if not feature.damaged:
            cause = "A feature that a step works at needs a position, and a normal that is not zero."
            findings.add(_INVALID, feature.place(), cause, "Give it `xyz_mm`, and correct its `normal`.")
        return None
    x, y, z = feature.normal
    tilt_rad = np.arctan2(np.hypot(x, y), z)
    heading_rad = np.arctan2(y, x)
    tilted = pose_from_xyz_rpy(np.divide(feature.xyz_mm, 1000), (0.0, tilt_rad, heading_rad))
    return tilted @ pose_from_xyz_rpy(rpy_rad=(0.0, 0.0, -heading_rad))


def _unmet(parameter: Parameter, value: object) -> str:
    """What the value should be, if it is not."""
    if parameter.values is not None:
        return "" if value in parameter.values else f"one of {', '.join(map(str, parameter.values))}"
    if parameter.type not in ("number", "integer") and parameter.min is None and parameter.max is None:
        return ""
    if isinstance(value, bool) or not isinstance(value, int | float) or not isfinite(value):
        return "a number"
    if parameter.min is not None and value < parameter.min:
        return f"at least {parameter.min:g}"
    if parameter.max is not None and value > parameter.max:
        return f"at most {parameter.max:g}"
    return "a whole number" if parameter.type == "integer" and value % 1 else ""
