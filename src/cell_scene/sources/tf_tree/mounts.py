"""Compares where TF has the cell's links with where the cell file has them.

Links that no joint parts keep their places to each other, so this needs no joint states.
"""

from collections.abc import Collection, Iterator
from math import degrees
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.poses import IDENTITY, Floats, displacement_bound, invert
from cell_scene.model.cell import DEFAULT_SIGHTING_ERROR_M, Cell
from cell_scene.sources.reports import Reports
from cell_scene.sources.tf_tree.links import link_frames
from cell_scene.sources.tf_tree.tracks import Track, TransformUnavailable
from cell_scene.sources.tf_tree.tree import TfTree

_DISAGREES = "SCENE_TF_DISAGREES"
_REACH_M = 1.0  # A turn counts by how far it moves a point at this distance.


class _Pair(NamedTuple):
    """``expected`` has the pose of ``frame`` in ``anchor`` for each link that the frame may be."""

    anchor: str
    frame: str
    expected: dict[str, Floats]


class MountWatch:
    """``camera_frames`` are those in which anything has been reported. It may grow."""

    def __init__(self, cell: Cell, tree: TfTree, reports: Reports, camera_frames: Collection[str]) -> None:
        self._cell = cell
        self._tree = tree
        self._reports = reports
        self._object_frames = [spec.frame.removeprefix("/") for spec in cell.objects.values() if spec.frame]
        self._camera_frames = camera_frames
        self._camera_count = 0
        self._world = cell.world_frame.removeprefix("/")
        self._links_named = link_frames(cell)
        self._links_named.pop(self._world, None)
        self._body_of = _rigid_bodies(cell)
        self._observes = any(spec.pose is None for spec in cell.objects.values())
        self._shape = tree.shape
        self._pairs: list[_Pair] = []
        self._moving: list[tuple[Track, tuple[str]]] = []
        self._rows: list[bytes] = []
        self._standing: set[str] = set()

    @property
    def frames(self) -> list[str]:
        """Those to ask a tf2 buffer for: where it has the robots that stand on the floor."""
        roots = {instance.root_link for instance in self._cell.instances.values() if instance.kind == "robot"}
        return [frame for frame, links in self._links_named.items() if roots.intersection(links)]

    @property
    def moving_edges(self) -> list[str]:
        """Those that it watches."""
        return [edge for _, (edge,) in self._moving]

    @property
    def has_news(self) -> bool:
        if self._shape != self._tree.shape:
            return bool(self._links_named)
        return bool(self._moving) and self._newest_rows() != self._rows

    def flush(self) -> None:
        has_new_camera = self._camera_count != len(self._camera_frames)
        if not (has_new_camera or self.has_news):
            return
        if has_new_camera or self._shape != self._tree.shape:
            self._shape = self._tree.shape
            self._camera_count = len(self._camera_frames)
            self._pairs = list(self._find_pairs())
            edges = {
                edge for pair in self._pairs for side in self._tree.chain(pair.anchor, pair.frame) for edge in side
            }
            self._moving = [(self._tree.tracks[edge], (edge,)) for edge in edges if edge in self._tree.tracks]
        self._rows = self._newest_rows()
        complaints = {pair.frame: text for pair in self._pairs if (text := self._complaint(pair))}
        for frame in sorted(self._standing - complaints.keys()):
            self._reports.withdraw(_DISAGREES, frame)
        for frame, text in complaints.items():
            self._reports.distrust(_DISAGREES, frame, text)
        self._standing = set(complaints)

    def _newest_rows(self) -> list[bytes]:
        return [track.newest_rows(edge) for track, edge in self._moving]

    def _find_pairs(self) -> Iterator[_Pair]:
        """Each frame is compared with the world if it stands on the floor, else with the first on its rigid body."""
        anchors: dict[str | None, tuple[str, Floats]] = {None: (self._world, IDENTITY)}
        for frame, links in self._recognised():
            bodies = {self._body_of[link] for link in links}
            if bodies != {None} and len(links) > 1:
                continue
            poses = {link: self._cell.initial_poses[self._cell.kinematics.link_row[link]] for link in links}
            anchor, world_from_anchor = anchors.setdefault(bodies.pop(), (frame, poses[links[0]]))
            if anchor != frame and self._are_connected(anchor, frame):
                yield _Pair(anchor, frame, {link: invert(world_from_anchor) @ pose for link, pose in poses.items()})

    def _recognised(self) -> Iterator[tuple[str, list[str]]]:
        """The frames that are links of the cell, and do not just share a name such as `base_link` with one."""
        edges = [(frame, parent) for frame in self._links_named if (parent := self._tree.parent_of(frame))]
        within_a_module = set()
        for frame, parent in edges:
            for link in self._links_named[frame]:
                instance = self._cell.instance_of_link[link]
                if above := set(self._links_named.get(parent, ())).intersection(instance.links):
                    within_a_module |= {(frame, link), (parent, above.pop())}
        for frame, _ in edges:
            links = [
                link
                for link in self._links_named[frame]
                if link == frame.replace("/", "__", 1)
                or (frame, link) in within_a_module
                or self._is_robot_base(frame, link)
                if not self._has_own_world(link)
            ]
            if links:
                yield frame, links

    def _is_robot_base(self, frame: str, link: str) -> bool:
        """A frame with the name of a robot's base is that base, unless another machine's frames hang under it."""
        instance = self._cell.instance_of_link[link]
        if instance.kind != "robot" or self._body_of[link] != self._body_of[instance.root_link]:
            return False
        tree = self._tree
        ours = {above for used in (*self._object_frames, *self._camera_frames) for above in tree.ancestors(used)}
        return all(child in ours for child in (*tree.static, *tree.tracks) if tree.parent_of(child) == frame)

    def _has_own_world(self, link: str) -> bool:
        """Many a URDF begins with a link `world`. That is not the cell's, and does no harm if nothing is seen in it."""
        instance = self._cell.instance_of_link[link]
        return not self._observes and f"{instance.name}__{self._world}" in instance.links

    def _are_connected(self, first: str, second: str) -> bool:
        return self._tree.ancestors(first)[-1] == self._tree.ancestors(second)[-1]

    def _complaint(self, pair: _Pair) -> str | None:
        try:
            pose = self._tree.lookup(pair.anchor, pair.frame)
        except TransformUnavailable:
            return None
        off_m = {link: float(displacement_bound(each, pose, _REACH_M)) for link, each in pair.expected.items()}
        link = min(off_m, key=off_m.__getitem__)
        if off_m[link] <= DEFAULT_SIGHTING_ERROR_M + self._cell.margin_m:
            return None
        shift_m = float(displacement_bound(pair.expected[link], pose, 0.0))
        turn_rad = 2 * np.arcsin(min((off_m[link] - shift_m) / _REACH_M / 2, 1.0))
        return (
            f"Seen from {pair.anchor!r}, TF has frame {pair.frame!r} {shift_m * 1e3:.1f} mm and "
            f"{degrees(turn_rad):.2f} degrees from where the cell file has {link}. Correct the mount, world_frame or "
            "the transform. If the frame is something else, list it under foreign_frames."
        )


def _rigid_bodies(cell: Cell) -> dict[str, str | None]:
    """For each link, the nearest movable joint above it; None if it is fixed in the world."""
    body_of: dict[str, str | None] = {}
    for joint in cell.kinematics.joints:
        if joint.name in cell.kinematics.column:
            body_of[joint.child] = joint.name
        else:
            body_of[joint.child] = None if joint.parent is None else body_of[joint.parent]
    return body_of
