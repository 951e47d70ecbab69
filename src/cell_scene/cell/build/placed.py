"""The instances of a cell while it is being built: their modules, mounts and initial positions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import inf

from cell_scene.cell.files.cell_file import CarrierEntry, InstanceEntry, Placed
from cell_scene.cell.modules.module import Module
from cell_scene.cell.modules.semantics import Posture
from cell_scene.cell.urdf import Fragment
from cell_scene.cell.urdf.srdf import DisabledPair
from cell_scene.geometry.kinematics import Joint, JointKind
from cell_scene.geometry.poses import IDENTITY, Floats
from cell_scene.model.cell import VisualSource
from cell_scene.model.findings import Findings, Place

BASE = "__base__"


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
    whole: str | None = None
    """The instance of which it is a section."""
    postures: Mapping[str, Posture] = field(default_factory=dict)
    disabled_pairs: tuple[DisabledPair, ...] = ()
    """Those of the instance's own SRDF."""

    def id_of(self, local: str) -> str:
        return f"{self.name}__{local}"

    @property
    def joints(self) -> tuple[Joint, ...]:
        return (*self.carriage, *self.fragment.joints.values())

    @property
    def links(self) -> tuple[str, ...]:
        return (*self.fragment.links, *(str(joint.parent) for joint in self.carriage))

    @property
    def visual_source(self) -> VisualSource | None:
        fragment = self.fragment
        link_ids = {name: self.id_of(name) for name, link in fragment.links.items() if link.has_visual}
        if not link_ids:
            return None
        return VisualSource(fragment.path, tuple(fragment.package_paths), dict(fragment.xacro_args), link_ids)

    def tree(self) -> Iterator[Joint]:
        """The mount, then every other joint, under their cell-wide names."""
        first = str(self.carriage[0].parent) if self.carriage else self.fragment.root
        parent = f"{self.host}__{self.host_link}" if self.host else None
        mount = self.id_of(unused_name("mount", self.fragment.joints))
        yield Joint(mount, JointKind.FIXED, parent, self.id_of(first), self.host_from_mount)
        for joint in self.joints:
            if joint.name in self.fragment.limit_faults:
                joint = replace(joint, kind=JointKind.CONTINUOUS, lower=-inf, upper=inf)
            mimic = joint.mimic and replace(joint.mimic, leader=self.id_of(joint.mimic.leader))
            parent = self.id_of(str(joint.parent))
            child = self.id_of(joint.child)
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
    pairs_across_sections: list[DisabledPair] = field(default_factory=list)
    """Disabled, under their cell-wide names."""

    def check_name(self, name: str, code: str, place: Place, findings: Findings) -> None:
        if name not in self.modules and not self.lost_some:
            findings.unknown(code, place, "The cell has no instance", name, self.modules)


def named_whole(entry: Placed | CarrierEntry) -> str | None:
    """The instance that the entry's `mount.section_of` names."""
    return entry.mount.section_of if isinstance(entry, InstanceEntry) and entry.mount else None


def unused_name(name: str, taken: Mapping[str, object]) -> str:
    while name in taken:
        name += "_"
    return name
