"""Cuts one description into sections, so that an arm, its gripper and a door can be modules of their own."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from cell_scene.cell.urdf import Fragment
from cell_scene.geometry.kinematics import Joint, JointKind


def joints_above(fragment: Fragment) -> dict[str, Joint]:
    """The joint that places each link but the root."""
    return {joint.child: joint for joint in fragment.joints.values()}


def links_from(fragment: Fragment, top_links: Collection[str], other_tops: Collection[str] = ()) -> list[str]:
    """These links and all below them, parents first, but for ``other_tops`` and all below those."""
    children: defaultdict[str | None, list[str]] = defaultdict(list)
    for joint in fragment.joints.values():
        children[joint.parent].append(joint.child)
    reached = list(top_links)
    for link in reached:
        reached += (child for child in children[link] if child not in other_tops)
    return reached


def section_of(whole: Fragment, top_links: Collection[str], other_tops: Collection[str]) -> Fragment:
    """The fragment from ``top_links``, which share a parent, down to where other sections begin.

    One link that is fixed to its parent becomes the root. Else a copy of the parent without geometry does.
    """
    kept = set(links_from(whole, top_links, other_tops))
    links = {name: link for name, link in whole.links.items() if name in kept}
    root = next(iter(top_links))
    mount = joints_above(whole).get(root)
    if mount is not None and (len(top_links) > 1 or mount.kind is not JointKind.FIXED):
        root = str(mount.parent)
        links = {root: replace(whole.links[root], shapes=(), has_visual=False, has_collision=False), **links}
    joints = {name: joint for name, joint in whole.joints.items() if joint.child in kept and joint.child != root}
    return replace(
        whole,
        root=root,
        links=links,
        joints=joints,
        limit_faults={name: fault for name, fault in whole.limit_faults.items() if name in joints},
    )
