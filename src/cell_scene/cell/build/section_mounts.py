"""Puts the sections of one description together again, as the description has them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from cell_scene.cell.build.placed import Placement, Placements, named_whole
from cell_scene.cell.modules.sections import joints_above
from cell_scene.cell.modules.tree import LinkTree
from cell_scene.cell.urdf.srdf import DisabledPair
from cell_scene.model.findings import Findings

_INVALID = "SCENE_SECTION_INVALID"


def mount_sections(placements: Placements, findings: Findings) -> None:
    """Hangs each section on the link that the URDF has above it, and lists the pairs that are disabled across them."""
    families: dict[str, list[Placement]] = {}
    for placement in placements.placed.values():
        if (whole := _whole_of(placement, placements, findings)) is not None:
            placement.whole = whole.name
            families.setdefault(whole.name, [whole]).append(placement)
    for family in families.values():
        owners = _owners(family, findings)
        for section in family[1:]:
            _mount(section, owners)
        placements.pairs_across_sections += _pairs_across(family[0], owners)


def _whole_of(placement: Placement, placements: Placements, findings: Findings) -> Placement | None:
    """The instance that a section is cut from; None for any other module."""
    wanted = placement.module.manifest.mechanical.geometry.section_of
    name = named_whole(placement.entry)
    place = placement.entry.place("mount", "section_of")
    if name is None:
        if wanted is not None and not placement.entry.damaged:
            cause = f"{placement.name!r} is a section of {wanted}, whose URDF says where it is."
            findings.add(_INVALID, place, cause, "Place that module too, and write `mount: {section_of: INSTANCE}`.")
        return None
    placements.check_name(name, "OCM_DANGLING_MOUNT", place, findings)
    whole = placements.placed.get(name)
    if whole is not None and whole.module.reference != wanted:
        cause = f"The module of {placement.name!r} is no section of {whole.module.reference}."
        findings.add(_INVALID, place, cause, "Name the instance of its `geometry.section_of`, or use `on` or `pose`.")
        return None
    return whole


def _owners(family: Sequence[Placement], findings: Findings) -> dict[str, Placement]:
    """The instance that has each link of the description."""
    owners: dict[str, Placement] = {}
    for placement in family:
        top_links = placement.module.manifest.mechanical.geometry.top_links
        root = placement.fragment.root
        has_borrowed_root = bool(top_links) and root not in top_links
        links = [link for link in placement.fragment.links if not (has_borrowed_root and link == root)]
        if taken := [link for link in links if link in owners]:
            cause = f"The link {taken[0]!r} is already in {owners[taken[0]].name!r}."
            findings.add(_INVALID, placement.entry.place("module"), cause, "Place each section once.")
        owners = dict.fromkeys(links, placement) | owners
    return owners


def _mount(section: Placement, owners: Mapping[str, Placement]) -> None:
    top_link = section.module.manifest.mechanical.geometry.top_links[0]
    joint = joints_above(section.module.whole.fragment)[top_link]
    if (host := owners.get(str(joint.parent))) is None:  # Its own section was refused.
        return
    section.host = host.name
    section.host_link = str(joint.parent)
    if section.fragment.root == top_link:
        section.host_from_mount = joint.parent_from_joint


def _pairs_across(whole: Placement, owners: Mapping[str, Placement]) -> Iterator[DisabledPair]:
    """The SRDF's, and those of links that are fixed to each other."""
    description = whole.module.whole
    solid = {link for link, owner in owners.items() if link in owner.module.shapes}
    groups = LinkTree(description.fragment).rigid_groups.values()
    rigid = (DisabledPair(*pair) for group in groups for pair in combinations(filter(solid.__contains__, group), 2))
    for first, second, is_presumed in (*rigid, *description.disabled_pairs):
        if first in solid and second in solid and owners[first] is not owners[second]:
            yield DisabledPair(owners[first].id_of(first), owners[second].id_of(second), is_presumed)
