"""Which modules a cell holds, and how they hang together as one tree of links."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from pathlib import Path

from cell_scene.cell.files.cell_file import CarrierEntry, CellFile, InstanceEntry, Placed
from cell_scene.cell.files.module_file import CarrierFile, ModuleFile
from cell_scene.cell.modules.bodies import Context
from cell_scene.cell.modules.catalog import Catalog
from cell_scene.cell.modules.joint_values import JOINT_STATE, JointValues
from cell_scene.cell.modules.module import Module, resolve_module
from cell_scene.cell.urdf import Fragment
from cell_scene.geometry.kinematics import Joint, JointKind
from cell_scene.geometry.poses import IDENTITY, Floats
from cell_scene.model.findings import Findings, Place

BASE = "__base__"
MAX_LINKS = 20_000

_DANGLING = "OCM_DANGLING_MOUNT"


@dataclass(eq=False)
class Placement:
    """One instance. ``joints`` go by local names and place all its links but the first, which the mount places."""

    name: str
    entry: Placed | CarrierEntry
    module: Module
    fragment: Fragment
    host: str | None = None
    host_link: str = ""
    host_from_mount: Floats = field(default_factory=lambda: IDENTITY)
    carriage: tuple[Joint, ...] = ()
    initial: dict[str, float] = field(default_factory=dict)

    def id_of(self, local: str) -> str:
        return f"{self.name}__{local}"

    @property
    def joints(self) -> tuple[Joint, ...]:
        return (*self.carriage, *self.fragment.joints.values())

    @property
    def links(self) -> tuple[str, ...]:
        return (*self.fragment.links, *(str(joint.parent) for joint in self.carriage))

    def tree(self) -> Iterator[Joint]:
        """The mount, then every other joint, under their cell-wide names."""
        first = str(self.carriage[0].parent) if self.carriage else self.fragment.root
        parent = f"{self.host}__{self.host_link}" if self.host else None
        mount = self.id_of(_unused("mount", self.fragment.joints))
        yield Joint(mount, JointKind.FIXED, parent, self.id_of(first), self.host_from_mount)
        for joint in self.joints:
            if joint.name in self.fragment.limit_faults:
                joint = replace(joint, kind=JointKind.CONTINUOUS, lower=-inf, upper=inf)
            mimic = joint.mimic and replace(joint.mimic, leader=self.id_of(joint.mimic.leader))
            parent, child = self.id_of(str(joint.parent)), self.id_of(joint.child)
            yield replace(joint, name=self.id_of(joint.name), parent=parent, child=child, mimic=mimic)


@dataclass
class Placements:
    """``modules`` has every instance name; None where the module is unknown. ``placed`` has those with a fragment.

    is_whole: Nothing is missing or misplaced, so world poses mean something.
    """

    modules: dict[str, Module | None] = field(default_factory=dict)
    placed: dict[str, Placement] = field(default_factory=dict)
    is_whole: bool = True
    lost_some: bool = False

    def check_name(self, name: str, code: str, place: Place, findings: Findings) -> None:
        if name not in self.modules and not self.lost_some:
            findings.unknown(code, place, "The cell has no instance", name, self.modules)


def place_modules(file: CellFile, package_paths: Sequence[Path], findings: Findings) -> Placements:
    result = Placements(lost_some=file.lost("base", "modules", "carrier"))
    entries: list[tuple[str, Placed | CarrierEntry]] = [(BASE, file.base)] if file.base else []
    entries += [(entry.instance, entry) for entry in file.modules]
    entries += [(file.carrier.instance, file.carrier)] if file.carrier else []
    library, link_count = _Library(file, package_paths, findings), 0
    for name, entry in entries:
        module = library.module_of(entry)
        if name in result.modules:
            findings.add(
                "SCENE_NAME_CONFLICT", entry.place("instance"), f"The instance name {name!r} is taken.", "Rename it."
            )
            continue
        result.modules[name] = module
        if module and module.fragment:
            if (link_count := link_count + len(module.fragment.links)) > MAX_LINKS:
                cause = f"With this instance the cell has over {MAX_LINKS:,} links."
                findings.add("SCENE_INPUT_TOO_LARGE", entry.place(), cause, "Split it into several cells.")
                return Placements(is_whole=False, lost_some=True)
            result.placed[name] = Placement(name, entry, module, module.fragment)
    library.advise_on_unused_trust()
    before = findings.refusal_count
    for placement in result.placed.values():
        _mount(placement, result, findings)
        _set_initial_state(placement, findings)
    _break_loops(result.placed, findings)
    _drop_name_conflicts(result.placed, findings)
    has_all = len(result.placed) == len(entries) and not result.lost_some
    result.is_whole = has_all and findings.refusal_count == before and not any(entry.damaged for _, entry in entries)
    return result


class _Library:
    """Resolves each manifest once, however often it is placed."""

    def __init__(self, file: CellFile, package_paths: Sequence[Path], findings: Findings) -> None:
        self._file, self._findings = file, findings
        self._context = Context(Catalog(findings), findings, package_paths)
        self._trusted = set(file.trust_fragments)
        self._resolved: dict[Path, Module] = {}
        self._named: set[str] = set()

    def module_of(self, entry: Placed | CarrierEntry) -> Module | None:
        manifest: ModuleFile | CarrierFile | None
        if isinstance(entry, CarrierEntry):
            reference, place = entry.type, entry.place("type")
            manifest = self._context.catalog.find(CarrierFile, reference, place)
        else:
            reference, place = entry.module, entry.place("module")
            manifest = self._context.catalog.find(ModuleFile, reference, place)
        names = {reference, reference.partition("@")[0]}
        self._named |= names
        if manifest is None:
            return None
        if manifest.revision.startswith("0."):
            cause = f"{manifest.id} is a draft, at revision {manifest.revision}."
            self._findings.add("OCM_DRAFT_MODULE_REFERENCED", place, cause, "Release it as 1.0.0 once it is checked.")
        path = manifest.place().file
        if path not in self._resolved:
            self._resolved[path] = resolve_module(manifest, replace(self._context, trusted=bool(names & self._trusted)))
        return self._resolved[path]

    def advise_on_unused_trust(self) -> None:
        for index, name in enumerate(self._file.trust_fragments):
            if name not in self._named and not self._file.lost("base", "modules"):
                hint = self._findings.suggest(name, sorted(each for each in self._named if "@" not in each))
                place, cause = self._file.place("trust_fragments", index), f"The cell places no module {name!r}.{hint}"
                self._findings.add("SCENE_TRUST_UNUSED", place, cause, "Name a module's ID.")


def _mount(placement: Placement, all_: Placements, findings: Findings) -> None:
    entry = placement.entry
    if isinstance(entry, CarrierEntry):
        _locate_carrier(placement, entry, all_, findings)
    elif not isinstance(entry, InstanceEntry):
        return
    elif entry.mount and entry.mount.on is not None:
        _mount_on(placement, entry.mount.on, entry.place("mount", "on"), all_, findings)
        placement.host_from_mount = entry.mount.pose.matrix() if entry.mount.pose else IDENTITY
    elif entry.mount and entry.mount.pose:
        placement.host_from_mount = entry.mount.pose.matrix()
    elif not entry.lost("mount"):
        remedy = "Add `mount: {pose: {xyz_mm: [x, y, z]}}` or `mount: {on: INSTANCE.LINK}`."
        findings.add("OCM_CELL_INVALID", entry.place("mount"), f"Nothing says where {placement.name!r} stands.", remedy)


def _mount_on(placement: Placement, target: str, place: Place, all_: Placements, findings: Findings) -> None:
    splits = [(target[:at], target[at + 1 :]) for at, letter in enumerate(target[:1000]) if letter == "."]
    if not splits or not all(splits[0]):
        findings.add(_DANGLING, place, f"{target!r} is not of the form INSTANCE.LINK.", "Write it as in robot1.tool0.")
        return
    name, link = next((split for split in splits if split[0] in all_.modules), splits[0])
    all_.check_name(name, _DANGLING, place, findings)
    if (host := all_.placed.get(name)) is None:
        return
    if link in host.fragment.links:
        placement.host, placement.host_link = name, link
    else:
        what = (
            f"{name!r} has a manifest frame but no URDF link" if link in host.module.frames else f"{name!r} has no link"
        )
        findings.unknown("OCM_CELL_INVALID", place, what, link, host.fragment.links)


def _locate_carrier(placement: Placement, entry: CarrierEntry, all_: Placements, findings: Findings) -> None:
    all_.check_name(entry.located_on, _DANGLING, entry.place("located_on"), findings)
    if host := all_.placed.get(entry.located_on):
        if located := host.module.manifest.mechanical.located:
            placement.host, placement.host_link = host.name, host.fragment.root
            placement.host_from_mount = host.module.frames.get(located.frame, IDENTITY)
        elif not host.module.manifest.mechanical.damaged:
            cause = f"{host.name!r} declares no datum at which a carrier is seated."
            findings.add(
                "OCM_CARRIER_UNPLACED", entry.place("located_on"), cause, "Give its module `mechanical.located`."
            )
    if entry.entry_mm is None:
        if entry.transit_mm and not entry.damaged:
            cause = "`transit_mm` needs the range that `entry_mm` gives."
            findings.add("OCM_CELL_INVALID", entry.place("transit_mm"), cause, "Add `entry_mm`, or remove it.")
        return
    fragment = placement.fragment
    links = _unused("located", fragment.links), _unused("travelled", fragment.links), fragment.root
    for row, (key, axis) in enumerate((("travel", (1.0, 0.0, 0.0)), ("lift", (0.0, 0.0, 1.0)))):
        name, lower_m = _unused(key, fragment.joints), getattr(entry.entry_mm, key) / 1000
        joint = Joint(name, JointKind.PRISMATIC, links[row], links[row + 1], axis=axis, lower=lower_m, upper=0.0)
        placement.carriage += (joint,)
        if entry.transit_mm:
            values, place = JointValues(fragment, JOINT_STATE, findings), entry.place("transit_mm", key)
            placement.initial[name] = values.converted(joint, getattr(entry.transit_mm, key), "mm", place) or 0.0


def _unused(name: str, taken: Mapping[str, object]) -> str:
    while name in taken:
        name += "_"
    return name


def _set_initial_state(placement: Placement, findings: Findings) -> None:
    entry, fragment = placement.entry, placement.fragment
    values, positions = JointValues(fragment, JOINT_STATE, findings), {}
    places = {name: entry.place("joint_state", name) for name in entry.joint_state}
    for name, value in entry.joint_state.items():
        joint = values.movable(name, places[name])
        if joint and (position := values.within_limits(joint, value, places[name])) is not None:
            positions[name] = position
    placement.initial |= values.of_leaders(positions, places)
    for name, joint in fragment.joints.items():
        is_unset = joint.kind is not JointKind.FIXED and not joint.mimic and name not in entry.joint_state
        if is_unset and not joint.lower <= 0 <= joint.upper and not entry.lost("joint_state"):
            cause = (
                f"Joint {name!r} of {placement.name!r} starts at 0 since `joint_state` leaves it out, "
                f"and its limits are {joint.lower:g} to {joint.upper:g}."
            )
            findings.add(JOINT_STATE.out_of_limit, entry.place("joint_state"), cause, "Give it a position there.")


def _break_loops(placed: Mapping[str, Placement], findings: Findings) -> None:
    """A refused instance is stood at the origin, so that the other checks still have a tree."""
    reached_from: dict[str, str] = {}
    for start, placement in placed.items():
        while placement.host and placement.name not in reached_from:
            reached_from[placement.name] = start
            placement = placed[placement.host]
        if placement.host and reached_from[placement.name] == start:
            cause = f"The mounts of {placement.name!r} lead back to it."
            findings.add(_DANGLING, placement.entry.place("mount", "on"), cause, "Give one of them a `mount.pose`.")
            placement.host = None


def _drop_name_conflicts(placed: dict[str, Placement], findings: Findings) -> None:
    """Instance `a` with link `b__c` and instance `a__b` with link `c` would share an ID."""
    taken = {("link", name) for name in placed}
    for name, placement in list(placed.items()):
        own = {("link", placement.id_of(link)) for link in placement.links}
        own |= {("joint", placement.id_of(joint)) for joint in ("mount", *(each.name for each in placement.joints))}
        if clashes := own & taken:
            word, clash = min(clashes)
            cause = f"A {word} of {name!r} would get the ID {clash!r}, which is taken."
            findings.add("SCENE_NAME_CONFLICT", placement.entry.place("instance"), cause, "Rename the instance.")
            del placed[name]
        taken |= own
    for placement in placed.values():
        placement.host = placement.host if placement.host in placed else None
