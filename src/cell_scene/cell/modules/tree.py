"""Questions about the links of one fragment."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from cell_scene.cell.urdf import Fragment
from cell_scene.geometry.kinematics import JointKind


class LinkTree:
    """
    root_from: Each link's pose in the root link, with every leader at zero.
    anchor: For each link, the topmost one that it is rigid with. ``rigid_groups`` lists the links of each anchor.
    """

    def __init__(self, fragment: Fragment) -> None:
        self.root = fragment.root
        kinematics = fragment.kinematics()
        self._joints = kinematics.joints
        poses = kinematics.forward(np.zeros(len(kinematics.movable)))
        self.root_from = dict(zip(kinematics.link_ids, poses, strict=True))
        self.anchor: dict[str, str] = {}
        self.rigid_groups: defaultdict[str, list[str]] = defaultdict(list)
        for joint in self._joints:
            is_rigid = joint.kind is JointKind.FIXED and joint.parent is not None
            self.anchor[joint.child] = self.anchor[str(joint.parent)] if is_rigid else joint.child
            self.rigid_groups[self.anchor[joint.child]].append(joint.child)

    def leaders_that_move(self, links: Collection[str]) -> set[str]:
        """The joints that move any of these links, directly or through a follower."""
        carrying: set[str | None] = set(links)
        leaders = set()
        for joint in reversed(self._joints):
            if joint.child in carrying:
                carrying.add(joint.parent)
                leaders.add(joint.mimic.leader if joint.mimic else joint.name)
        return leaders
