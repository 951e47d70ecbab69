"""Puts volumes at poses, as the bodies that the proof takes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.poses import Floats, Indices
from cell_scene.proof.compile import entry
from cell_scene.proof.records import BODY, Bodies, Integers, Numbers, Records, Rows
from cell_scene.proof.vectors import box_bounds, composed, length, placed, pose_of, store_pose, vector_of

_WHOLE_BODY = f"V{BODY.itemsize}"
"""numpy copies these as bytes, which is many times faster than field by field."""


class Volume(NamedTuple):
    """Some shapes in a library, in a frame in which the box around them is centred.

    body: The bytes of a BODY record at the identity, with no padding.
    """

    root: int
    body: bytes


class PlacedVolumes(NamedTuple):
    """Volumes at poses (N, 4, 4) of their bodies, with their paddings (N,) and margins (N,)."""

    volumes: Sequence[Volume]
    poses: Floats
    padding_m: Floats
    margin_m: Floats

    def write(self, bodies: Records, boxes: Floats, rows: Indices) -> None:
        """Into these rows of BODY records, and of the padded boxes (N, 6) around them."""
        bodies.view(_WHOLE_BODY)[rows] = np.frombuffer(b"".join([each.body for each in self.volumes]), _WHOLE_BODY)
        poses = np.ascontiguousarray(self.poses, dtype=np.float64).reshape(-1, 16)
        _place(bodies, boxes, rows.astype(np.int32), poses, self.padding_m, self.margin_m)


@entry
def _place(bodies: Bodies, boxes: Rows, rows: Integers, poses: Rows, padding_m: Numbers, margin_m: Numbers) -> None:
    for index in range(len(rows)):
        row = rows[index]
        body = bodies[row]
        frame_from_body = (
            (poses[index, 0], poses[index, 4], poses[index, 8]),
            (poses[index, 1], poses[index, 5], poses[index, 9]),
            (poses[index, 2], poses[index, 6], poses[index, 10]),
            (poses[index, 3], poses[index, 7], poses[index, 11]),
        )
        pose = composed(frame_from_body, pose_of(body.pose))
        store_pose(body.pose, pose)
        body.number = row
        body.padding_m = padding_m[index]
        body.margin_m = margin_m[index]
        x, y, z = vector_of(body.half)
        low, high = box_bounds(pose, (0.0, 0.0, 0.0), (x, y, z))
        for axis in range(3):
            boxes[row, axis] = low[axis] - body.padding_m
            boxes[row, axis + 3] = high[axis] + body.padding_m
        reach_m = swing_m = 0.0
        for number in range(8):
            corner = placed(pose, (x if number & 1 else -x, y if number & 2 else -y, z if number & 4 else -z))
            reach_m = max(reach_m, length(corner))
            swing_m = max(swing_m, length((corner[0], corner[1], 0.0)))
        body.reach_m = min(reach_m, length(pose[3]) + body.radius_m)
        body.swing_m = min(swing_m, length((pose[3][0], pose[3][1], 0.0)) + body.radius_m)
