"""A placed module with what the cell file adds to it, under cell-wide names."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from types import MappingProxyType

from cell_scene.cell.build.names import EntityNames
from cell_scene.cell.build.placed import Placement, Placements
from cell_scene.cell.conditions import Comparison, parse_condition
from cell_scene.cell.files.cell_file import CapabilitySettings, EvidenceEntry, Placed, Settling
from cell_scene.cell.modules.capabilities import ModuleCapability, booleans_of
from cell_scene.cell.modules.joint_values import ACTUATION, JointValues
from cell_scene.geometry.kinematics import JointKind
from cell_scene.model.cell import Capability, Condition, Evidence, Instance, Range
from cell_scene.model.findings import Findings, Place


def instance_of(
    placement: Placement, placements: Placements, names: EntityNames, max_age_s: float, findings: Findings
) -> Instance:
    module = placement.module
    entry = placement.entry
    movable = (joint.name for joint in placement.joints if joint.kind is not JointKind.FIXED)
    instance = Instance(
        name=placement.name,
        module=module.manifest.id,
        kind=module.kind,
        root_link=placement.id_of(placement.fragment.root),
        links=tuple(map(placement.id_of, placement.links)),
        joints=MappingProxyType({name: placement.id_of(name) for name in movable}),
        capabilities=MappingProxyType({}),
        frames=MappingProxyType(module.frames),
        whole=placement.whole,
        postures=MappingProxyType({name: _by_id(placement, each) for name, each in placement.postures.items()}),
        planning_limits=_by_id(placement, module.whole.planning_limits),
        max_age_s=max_age_s,
        measured_joints=_measured_joints(placement, findings),
    )
    if not isinstance(entry, Placed):
        return instance
    return _Settings(placement, entry, placements, names, findings).applied_to(instance)


def _by_id[Value](placement: Placement, by_joint: Mapping[str, Value]) -> Mapping[str, Value]:
    own = placement.fragment.joints
    return MappingProxyType({placement.id_of(name): value for name, value in by_joint.items() if name in own})


def _measured_joints(placement: Placement, findings: Findings) -> frozenset[str] | None:
    """A carrier's `travel` and `lift` are in no manifest, so no manifest's list can leave them out."""
    mechanical = placement.module.manifest.mechanical
    entry = placement.entry
    added = entry.measured_joints if isinstance(entry, Placed) else None
    if added is None and "measured_joints" not in mechanical.model_fields_set:
        return None
    for row, name in enumerate(added or ()):
        JointValues(placement.fragment, ACTUATION, findings).movable(name, entry.place("measured_joints", row))
    carriage = (joint.name for joint in placement.carriage)
    return frozenset(map(placement.id_of, (*mechanical.measured_joints, *(added or ()), *carriage)))


def _signals_of(placement: Placement) -> tuple[str, ...]:
    return (*placement.module.signals, *(placement.entry.signals if isinstance(placement.entry, Placed) else ()))


def _links_above(link: str, parents: Mapping[str, str | None]) -> Iterator[str]:
    while (parent := parents.get(link)) is not None:
        yield parent
        link = parent


class _Settings:
    def __init__(
        self, placement: Placement, entry: Placed, placements: Placements, names: EntityNames, findings: Findings
    ) -> None:
        self._placement = placement
        self._entry = entry
        self._placements = placements
        self._names = names
        self._findings = findings
        self._values = JointValues(placement.fragment, ACTUATION, findings)
        self._bound = self._requirements()

    def applied_to(self, instance: Instance) -> Instance:
        entry = self._entry
        capabilities = self._placement.module.capabilities
        for name in entry.capabilities:
            self._check_capability_name(name, entry.place("capabilities", name))
        if entry.reset_runs is not None:
            self._check_capability_name(entry.reset_runs, entry.place("reset_runs"))
        return replace(
            instance,
            capabilities=MappingProxyType(
                {name: self._capability(capability) for name, capability in capabilities.items()}
            ),
            signals=_signals_of(self._placement),
            evidence=tuple(evidence for each in entry.evidence for evidence in self._evidence(each)),
            holds_position=entry.holds_position,
            turns=MappingProxyType(dict(self._turns())),
            reset_runs=entry.reset_runs,
            watchdog_s=entry.watchdog_s,
            trust_silence=entry.trust_silence,
            joint_states_topic=entry.joint_states,
            max_age_s=entry.max_age_s or instance.max_age_s,
            max_joint_speed=entry.max_joint_speed,
        )

    def _turns(self) -> Iterator[tuple[str, str]]:
        for name, way in self._entry.turns.items():
            place = self._entry.place("turns", name)
            joint = self._values.leader(name, place)
            if joint and joint.kind is JointKind.CONTINUOUS:
                yield self._placement.id_of(name), way
            elif joint:
                cause = f"Joint {name!r} is not continuous, so there is only one way to each target."
                self._findings.add("OCM_CELL_INVALID", place, cause, "Remove it from `turns`.")

    def _check_capability_name(self, name: str, place: Place) -> None:
        module = self._placement.module
        if name not in module.capabilities and not module.manifest.lost("capabilities"):
            self._findings.unknown(
                "OCM_UNKNOWN_OP", place, f"{module.manifest.id} has no capability", name, module.capabilities
            )

    def _requirements(self) -> dict[str, tuple[str, str]]:
        """The instance and signal behind each requirement, whether or not the plan uses its capability."""
        entry = self._entry
        bound = {}
        needed = {
            name: capability.entry.name
            for capability in self._placement.module.capabilities.values()
            for name in capability.entry.requires
        }
        for name, capability in needed.items():
            if name not in entry.requires and not entry.lost("requires"):
                cause = f"{capability!r} of {self._placement.name!r} requires {name!r}, which nothing provides."
                remedy = f"Add `requires: {{{name}: INSTANCE.SIGNAL}}`."
                self._findings.add("OCM_REQUIREMENT_UNBOUND", entry.place("requires"), cause, remedy)
        for name, target in entry.requires.items():
            owner, _, signal = target.rpartition(".")
            place = entry.place("requires", name)
            if not owner:
                cause = f"{target!r} is not of the form INSTANCE.SIGNAL."
                self._findings.add("OCM_REQUIREMENT_UNKNOWN_TARGET", place, cause, "Write it as in nest1.clamped.")
            elif self._has_signal(owner, signal, "OCM_REQUIREMENT_UNKNOWN_TARGET", place) and name in needed:
                bound[name] = owner, signal
        return bound

    def _has_signal(self, owner: str, signal: str, code: str, place: Place) -> bool:
        self._placements.check_name(owner, code, place, self._findings)
        placement = self._placements.placed.get(owner)
        if placement is None:
            return False
        if signal not in (known := _signals_of(placement)) and not placement.module.manifest.damaged:
            self._findings.unknown(code, place, f"{owner!r} has no signal", signal, known)
        return signal in known

    def _conditions(self, comparisons: Collection[Comparison], capability: ModuleCapability) -> tuple[Condition, ...]:
        def source(name: str) -> tuple[str, str]:
            own = self._placement.name, name
            return self._bound.get(name, own) if name in capability.entry.requires else own

        return tuple(Condition(*source(each.name), each.operator, each.value) for each in comparisons)

    def _capability(self, capability: ModuleCapability) -> Capability:
        placement = self._placement
        written = capability.entry
        settings = self._entry.capabilities.get(written.name) or CapabilitySettings()
        link = settings.attach_link or self._holding_link(capability, settings)
        if link not in placement.fragment.links:
            what = f"{placement.name!r} has no link"
            self._findings.unknown(
                "OCM_LINK_UNKNOWN", settings.place("attach_link"), what, link, placement.fragment.links
            )
        return Capability(
            name=written.name,
            timeout_s=capability.timeout_s,
            nominal_duration_s=written.nominal_duration_s,
            targets=MappingProxyType({placement.id_of(joint): to for joint, to in capability.targets.items()}),
            settles_within=MappingProxyType(dict(self._settlings(settings.settles_within, capability))),
            preconditions=self._conditions(capability.preconditions, capability),
            postconditions=self._conditions(capability.postconditions, capability),
            touches=self._objects(settings, "touches"),
            attaches=self._objects(settings, "attaches"),
            releases=self._objects(settings, "releases"),
            attach_link=placement.id_of(link) if settings.attaches or settings.attach_link else None,
            motion=None if written.motion is None else written.motion.resolved(),
        )

    def _holding_link(self, capability: ModuleCapability, settings: CapabilitySettings) -> str:
        """The last link that carries all the joints which the capability moves: the hand, if they are its fingers."""
        fragment = self._placement.fragment
        if not settings.attaches:
            return fragment.root
        if not capability.actuated and any(joint.kind is not JointKind.FIXED for joint in fragment.joints.values()):
            cause = f"{capability.entry.name!r} moves no joint, so nothing shows which link takes what it attaches."
            self._findings.add("OCM_LINK_UNKNOWN", settings.place("attaches"), cause, "Name it with `attach_link`.")
        parents = {joint.child: joint.parent for joint in fragment.joints.values()}
        chains = [list(_links_above(fragment.joints[joint].child, parents)) for joint in capability.targets]
        shared = (link for chain in chains[:1] for link in chain if all(link in other for other in chains))
        return next(shared, fragment.root)

    def _objects(self, settings: CapabilitySettings, key: str) -> tuple[str, ...]:
        found = (self._names.objects(name, settings.place(key, row)) for row, name in enumerate(getattr(settings, key)))
        return tuple(dict.fromkeys(name for names in found for name in names))

    def _settlings(self, entries: Collection[Settling], capability: ModuleCapability) -> Iterator[tuple[str, Range]]:
        actuated = capability.actuated
        seen = set()
        for entry in entries:
            if entry.joint in seen:
                cause = f"`settles_within` lists joint {entry.joint!r} twice."
                self._findings.add("OCM_ACTUATION_CONFLICT", entry.place("joint"), cause, "Keep the one that is meant.")
            seen.add(entry.joint)
            if entry.joint not in actuated and not capability.entry.lost("actuates"):
                what = f"{capability.entry.name!r} actuates no joint"
                self._findings.unknown(ACTUATION.unknown, entry.place("joint"), what, entry.joint, actuated)
            elif found := self._range(entry, "range"):
                yield self._placement.id_of(entry.joint), found

    def _range(self, entry: Settling | EvidenceEntry, key: str) -> Range | None:
        joint = self._values.leader(entry.joint, entry.place("joint"))
        if joint is None:
            return None
        low, high = (
            self._values.converted(joint, end, entry.units, entry.place(key)) for end in sorted(getattr(entry, key))
        )
        return None if low is None or high is None else (low, high)

    def _evidence(self, entry: EvidenceEntry) -> Iterator[Evidence]:
        comparison = parse_condition(entry.when)
        proves = self._range(entry, "proves")
        owner, _, signal = comparison.name.rpartition(".")
        owner = owner or self._placement.name
        if not comparison.operator:
            cause = f"{entry.when!r} is not of the form NAME == VALUE."
            self._findings.add("SCENE_CONDITION_UNREAD", entry.place("when"), cause, "Write one comparison.")
        elif self._has_signal(owner, signal, "OCM_CONDITION_UNKNOWN_SIGNAL", entry.place("when")) and proves:
            booleans = booleans_of(self._placements.placed[owner].module.manifest)
            comparison._replace(name=signal).advise_on_text(booleans, entry.place("when"), self._findings)
            when = Condition(owner, signal, comparison.operator, comparison.value)
            yield Evidence(when, self._placement.id_of(entry.joint), proves)
