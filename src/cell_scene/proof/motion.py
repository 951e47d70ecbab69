"""Forward kinematics at the knots of a path, and bounds on how a body moves between two of them.

Let a joint's lever be the greatest distance of a body's points from its axis, or 1 if it slides. While the joints go
along a straight line, a point travels at most the sum of each joint's step times its lever. Its path bends only because
turning joints swing that travel about. With ``inner`` the travel due to the joints nearer the body, a turning joint
adds at most ``step * (lever * step + 2 * inner)`` to the point's acceleration, and the point stays within an eighth of
its acceleration of its chord. Where the joints leave the straight line, each adds its bow times its lever. The sum is
the slack. Seen from another moving body, the same holds with only the joints that lie between the two.
"""

from math import cos, sin, sqrt

import numpy as np

from cell_scene.geometry.poses import IDENTITY
from cell_scene.proof.compile import inlined, kernel
from cell_scene.proof.curves import bow_of, position_at, segment_at, share_at
from cell_scene.proof.records import (
    FRAME,
    KNOT,
    STRIDE,
    Body,
    Curve,
    JointTree,
    Pose,
    Records,
    StoredPose,
    Vector,
    stored_poses,
)
from cell_scene.proof.vectors import (
    composed,
    dot,
    minus,
    moved,
    placed,
    pose_of,
    relative,
    scaled,
    store_pose,
    vector_of,
)

MOST_KNOTS = 48


def motion_of(joints: Records) -> JointTree:
    frames = np.zeros((MOST_KNOTS, len(joints)), dtype=FRAME)
    frames["pose"][:, 0] = stored_poses(IDENTITY[None])
    return JointTree(joints, np.zeros(MOST_KNOTS, dtype=KNOT), frames, np.zeros(len(joints), dtype=STRIDE))


@kernel
def set_knot(motion: JointTree, curve: Curve, knot: int, place: float) -> None:
    segment = segment_at(curve, place)
    share = share_at(curve, segment, place)
    motion.knots[knot].place = place
    motion.knots[knot].segment = segment
    motion.knots[knot].is_new = True
    for number in range(1, len(motion.joints)):
        joint = motion.joints[number]
        frame = motion.frames[knot, number]
        frame.position = position_at(curve, segment, share, joint.column)
        position = joint.multiplier * frame.position + joint.offset
        x, y, z, origin = composed(pose_of(motion.frames[knot, joint.parent].pose), pose_of(joint.pose))
        if joint.slides:
            store_pose(frame.pose, (x, y, z, moved(origin, z, position)))
        else:
            cosine = cos(position)
            sine = sin(position)
            store_pose(frame.pose, (moved(scaled(x, cosine), y, sine), moved(scaled(y, cosine), x, -sine), z, origin))


@inlined
def advance_to(motion: JointTree, knot: int) -> None:
    """Makes this knot the near end, which is knot 0, of the intervals to come."""
    motion.knots[0].place = motion.knots[knot].place
    motion.knots[0].segment = motion.knots[knot].segment
    for number in range(1, len(motion.joints)):
        motion.frames[0, number].position = motion.frames[knot, number].position
        store_pose(motion.frames[0, number].pose, pose_of(motion.frames[knot, number].pose))


@kernel
def set_strides(motion: JointTree, curve: Curve, knot: int) -> None:
    """For the interval from knot 0 to this one."""
    near = motion.knots[0]
    far = motion.knots[knot]
    for number in range(1, len(motion.joints)):
        joint = motion.joints[number]
        start = motion.frames[0, number].position
        end = motion.frames[knot, number].position
        bow = bow_of(curve, joint.column, near.segment, far.segment, near.place, far.place, start, end - start)
        stride = motion.strides[number]
        stride.step = abs(joint.multiplier * (end - start))
        stride.bow = abs(joint.multiplier) * bow
        farthest = max(abs(joint.multiplier * start + joint.offset), abs(joint.multiplier * end + joint.offset))
        stride.extent = farthest + stride.bow


@inlined
def _squared_off_axis(frame: StoredPose, point: Vector) -> float:
    offset = minus(point, vector_of(frame.origin))
    return dot(offset, vector_of(frame.x)) ** 2 + dot(offset, vector_of(frame.y)) ** 2


@inlined
def drift_of(motion: JointTree, body: Body, seen_from: int, knot: int) -> tuple[float, float]:
    """From knot 0 to this one, as seen from a frame: a body's slack, and how far its points get from either end."""
    own = body.frame
    other = seen_from
    start = placed(pose_of(motion.frames[0, own].pose), vector_of(body.pose.origin))
    end = placed(pose_of(motion.frames[knot, own].pose), vector_of(body.pose.origin))
    reach_m = body.reach_m
    travel_m = acceleration_m = astray_m = 0.0
    other_turn = other_bow = 0.0
    other_slide_m = other_astray_m = other_reach_m = 0.0
    while own != other:
        number = max(own, other)
        joint = motion.joints[number]
        stride = motion.strides[number]
        extension_m = stride.extent if joint.slides else 0.0
        if number == own:
            if joint.slides:
                travel_m += stride.step
                astray_m += stride.bow
            else:
                lever_m = body.swing_m
                if own != body.frame:
                    # Seen from this joint, the body stays within its slack so far of its chord.
                    near = _squared_off_axis(motion.frames[0, own].pose, start)
                    far = _squared_off_axis(motion.frames[knot, own].pose, end)
                    lever_m = min(reach_m, sqrt(max(near, far)) + body.radius_m + acceleration_m / 8 + astray_m)
                acceleration_m += stride.step * (lever_m * stride.step + 2 * travel_m)
                travel_m += lever_m * stride.step
                astray_m += lever_m * stride.bow
            reach_m += extension_m + joint.spacing_m
            own = joint.parent
        else:
            if joint.slides:
                other_slide_m += stride.step
                other_astray_m += stride.bow
            else:
                other_turn += stride.step
                other_bow += stride.bow
            other_reach_m += extension_m + joint.spacing_m
            other = joint.parent
    # The joints on the other branch count as one, with the longest lever that any of them has.
    lever_m = reach_m + other_reach_m
    travel_m += other_slide_m
    acceleration_m += other_turn * (lever_m * other_turn + 2 * travel_m)
    travel_m += lever_m * other_turn
    astray_m += lever_m * other_bow + other_astray_m
    return acceleration_m / 8 + astray_m, travel_m + astray_m


@inlined
def world_pose(motion: JointTree, body: Body, knot: int) -> Pose:
    if body.frame == 0:
        return pose_of(body.pose)
    return composed(pose_of(motion.frames[knot, body.frame].pose), pose_of(body.pose))


@kernel
def relative_pose(motion: JointTree, a: Body, b: Body, knot: int) -> Pose:
    """b_from_a."""
    return relative(world_pose(motion, b, knot), world_pose(motion, a, knot))
