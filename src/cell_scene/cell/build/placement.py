"""Which modules a cell holds, and how they hang together as one tree of links."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from cell_scene.cell.build.placed import BASE, Placement, Placements, named_whole, unused_name
from cell_scene.cell.build.section_mounts import mount_sections
from cell_scene.cell.files.cell_file import CarrierEntry, CellFile, InstanceEntry, Placed
from cell_scene.cell.files.module_file import CarrierFile, ModuleFile
from cell_scene.cell.modules.bodies import ModuleContext
from cell_scene.cell.modules.catalog import Catalog
from cell_scene.cell.modules.description import srdf_of
from cell_scene.cell.modules.joint_values import JOINT_STATE, JointValues
from cell_scene.cell.modules.module import Module, resolve_module
from cell_scene.geometry.kinematics import Joint, JointKind
from cell_scene.geometry.poses import IDENTITY
from cell_scene.model.findings import Findings, Place

MAX_LINKS = 20_000

_DANGLING = "OCM_DANGLING_MOUNT"


def place_modules(file: CellFile, package_paths: Sequence[Path], findings: Findings) -> Placements:
    result = Placements(lost_some=file.lost("base", "modules", "carrier"))
    entries: list[tuple[str, Placed | CarrierEntry]] = [(BASE, file.base)] if file.base else []
    entries += [(entry.instance, entry) for entry in file.modules]
    entries += [(file.carrier.instance, file.carrier)] if file.carrier else []
    library = _Library(file, package_paths, findings)
    link_count = 0
    manifests = [library.manifest_of(entry) for _, entry in entries]
    tops: defaultdict[str, set[str]] = defaultdict(set)
    for (_, entry), manifest in zip(entries, manifests, strict=True):
        if manifest is not None and (whole := named_whole(entry)) is not None:
            tops[whole].update(manifest.mechanical.geometry.top_links)
    for (name, entry), manifest in zip(entries, manifests, strict=True):
        module = None if manifest is None else library.module_of(manifest, tops[named_whole(entry) or name])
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
        _read_srdf(placement, findings)
        _set_initial_state(placement, findings)
    mount_sections(result, findings)
    _break_loops(result.placed, findings)
    _drop_name_conflicts(result.placed, findings)
    has_all = len(result.placed) == len(entries) and not result.lost_some
    result.is_whole = has_all and findings.refusal_count == before and not any(entry.damaged for _, entry in entries)
    return result


class _Library:
    """Resolves each manifest once, however often it is placed."""

    def __init__(self, file: CellFile, package_paths: Sequence[Path], findings: Findings) -> None:
        self._file = file
        self._findings = findings
        self._context = ModuleContext(Catalog(findings), findings, package_paths)
        self._trusted = set(file.trust_fragments)
        self._resolved: dict[tuple[Path, frozenset[str]], Module] = {}
        self._named: set[str] = set()

    def manifest_of(self, entry: Placed | CarrierEntry) -> ModuleFile | CarrierFile | None:
        manifest: ModuleFile | CarrierFile | None
        if isinstance(entry, CarrierEntry):
            reference = entry.type
            place = entry.place("type")
            manifest = self._context.catalog.find(CarrierFile, reference, place)
        else:
            reference = entry.module
            place = entry.place("module")
            manifest = self._context.catalog.find(ModuleFile, reference, place)
        self._named |= {reference, reference.partition("@")[0]}
        if manifest is None:
            return None
        if manifest.revision.startswith("0."):
            cause = f"{manifest.id} is a draft, at revision {manifest.revision}."
            self._findings.add("OCM_DRAFT_MODULE_REFERENCED", place, cause, "Release it as 1.0.0 once it is checked.")
        return manifest

    def module_of(self, manifest: ModuleFile | CarrierFile, tops: Collection[str]) -> Module:
        """``tops`` are the links at which the sections of its description begin."""
        other_tops = frozenset(tops) - set(manifest.mechanical.geometry.top_links)
        key = manifest.place().file, other_tops
        if key not in self._resolved:
            is_trusted = not self._trusted.isdisjoint((manifest.id, f"{manifest.id}@{manifest.revision}"))
            context = replace(self._context, trusted=is_trusted, other_tops=other_tops)
            self._resolved[key] = resolve_module(manifest, context)
        return self._resolved[key]

    def advise_on_unused_trust(self) -> None:
        for index, name in enumerate(self._file.trust_fragments):
            if name not in self._named and not self._file.lost("base", "modules"):
                hint = self._findings.suggest(name, sorted(each for each in self._named if "@" not in each))
                place = self._file.place("trust_fragments", index)
                cause = f"The cell places no module {name!r}.{hint}"
                self._findings.add("SCENE_TRUST_UNUSED", place, cause, "Name a module's ID.")


def _mount(placement: Placement, all_: Placements, findings: Findings) -> None:
    entry = placement.entry
    if isinstance(entry, CarrierEntry):
        _locate_carrier(placement, entry, all_, findings)
    elif not isinstance(entry, InstanceEntry) or named_whole(entry) is not None:
        return
    elif entry.mount and entry.mount.on is not None:
        _mount_on(placement, entry.mount.on, entry.place("mount", "on"), all_, findings)
        placement.host_from_mount = entry.mount.pose.matrix() if entry.mount.pose else IDENTITY
    elif entry.mount and entry.mount.pose:
        placement.host_from_mount = entry.mount.pose.matrix()
    elif not entry.lost("mount"):
        remedy = "Add `mount: {pose: {xyz_mm: [x, y, z]}}` or `mount: {on: INSTANCE.LINK}`."
        findings.add("OCM_CELL_INVALID", entry.place("mount"), f"Nothing says where {placement.name!r} stands.", remedy)
    if isinstance(entry, InstanceEntry) and entry.mount and entry.mount.offset:
        placement.host_from_mount = placement.host_from_mount @ entry.mount.offset.matrix()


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
        placement.host = name
        placement.host_link = link
    else:
        what = (
            f"{name!r} has a manifest frame but no URDF link" if link in host.module.frames else f"{name!r} has no link"
        )
        findings.unknown("OCM_CELL_INVALID", place, what, link, host.fragment.links)


def _locate_carrier(placement: Placement, entry: CarrierEntry, all_: Placements, findings: Findings) -> None:
    all_.check_name(entry.located_on, _DANGLING, entry.place("located_on"), findings)
    if host := all_.placed.get(entry.located_on):
        if located := host.module.manifest.mechanical.located:
            placement.host = host.name
            placement.host_link = host.fragment.root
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
    links = unused_name("located", fragment.links), unused_name("travelled", fragment.links), fragment.root
    for row, (key, axis) in enumerate((("travel", (1.0, 0.0, 0.0)), ("lift", (0.0, 0.0, 1.0)))):
        name = unused_name(key, fragment.joints)
        lower_m = getattr(entry.entry_mm, key) / 1000
        joint = Joint(name, JointKind.PRISMATIC, links[row], links[row + 1], axis=axis, lower=lower_m, upper=0.0)
        placement.carriage += (joint,)
        if entry.transit_mm:
            values = JointValues(fragment, JOINT_STATE, findings)
            place = entry.place("transit_mm", key)
            placement.initial[name] = values.converted(joint, getattr(entry.transit_mm, key), "mm", place) or 0.0


def _read_srdf(placement: Placement, findings: Findings) -> None:
    """An instance's own SRDF adds to that of its module."""
    placement.postures = placement.module.postures
    if isinstance(placement.entry, Placed):
        placement.disabled_pairs, semantics = srdf_of(placement.entry, placement.fragment, findings)
        placement.postures = {**placement.postures, **semantics.states_of(placement.fragment.joints)}


def _starting_posture(placement: Placement, findings: Findings) -> Mapping[str, float] | None:
    """None if the entry names one that does not exist."""
    entry = placement.entry
    if not isinstance(entry, Placed) or entry.posture is None:
        return {}
    if entry.posture not in placement.postures:
        what = f"For the joints of {placement.name!r}, the SRDF has no state"
        findings.unknown("SCENE_STATE_UNKNOWN", entry.place("posture"), what, entry.posture, placement.postures)
    return placement.postures.get(entry.posture)


def _set_initial_state(placement: Placement, findings: Findings) -> None:
    entry = placement.entry
    fragment = placement.fragment
    values = JointValues(fragment, JOINT_STATE, findings)
    positions = {}
    places = {name: entry.place("joint_state", name) for name in entry.joint_state}
    for name, value in entry.joint_state.items():
        joint = values.movable(name, places[name])
        if joint and (position := values.within_limits(joint, value, places[name])) is not None:
            positions[name] = position
    posture = _starting_posture(placement, findings)
    placement.initial |= {**(posture or {}), **values.of_leaders(positions, places)}
    if posture is None:
        return
    for name, joint in fragment.joints.items():
        is_unset = joint.kind is not JointKind.FIXED and not joint.mimic and name not in {*entry.joint_state, *posture}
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
