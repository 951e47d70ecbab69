"""A gantry beside a wall, and motions that only a check of the controller's real curve tells apart.

The probe's face is 23 mm from `x`, and the wall's is at 533 mm: they meet at x = 0.51, if z is under 0.3.
"""

from support.cells import CellFiles, placed

JOINTS = ["x", "z"]
PARKED = [0.1, 0.1]
MEETS_AT_X = 0.51
CORNER = {"positions": [PARKED, [0.5, 0.1], [0.5, 0.2]], "times_s": [0.0, 1.0, 2.0]}
"""As lines, it stops 10 mm before the wall."""
CORNER_VELOCITIES = [[0.0, 0.0], [0.2, 0.05], [0.0, 0.0]]
"""With them, x is 0.5 + 0.2 u (1 - u)^2 at 1 + u seconds, and reaches the wall at 1.056 s."""
MEETS_AT_S = 1.056


def write_wall_cell(folder, cell_keys=(), **robot_keys):
    """A nest stands at x = -0.4. Its jaws, once clamped, are in the way of a probe at z = 0.03."""
    files = CellFiles(folder)
    robot = placed("robot1", files.gantry(), joint_state=dict(zip(JOINTS, PARKED, strict=True)), **robot_keys)
    wall = placed("wall1", files.block("wall", (20, 400, 300)), (543, 0, 0))
    nest = files.nest()
    files.path_of(nest).write_text(files.path_of(nest).read_text().replace("timeout_s: 3", "timeout_s: 600"))
    return files.cell(modules=[robot, wall, placed("nest1", nest, (-400, 0, 0))], **dict(cell_keys))


def trajectory(positions, times_s=None, velocities=None):
    """As rclpy has it."""
    from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

    points = [JointTrajectoryPoint(positions=position) for position in positions]
    for point, time_s in zip(points, times_s or (), strict=False):
        point.time_from_start.sec, point.time_from_start.nanosec = divmod(round(time_s * 1e9), 10**9)
    for point, velocity in zip(points, velocities or (), strict=False):
        point.velocities = velocity
    return JointTrajectory(joint_names=JOINTS, points=points)


def message(positions, times_s=None, velocities=None, stamp_s=0):
    """A JointTrajectory as `ros2 topic echo` has it."""
    points = [
        {
            "positions": list(map(float, position)),
            "velocities": list(velocities[row]) if velocities else [],
            "accelerations": [],
            "effort": [],
            "time_from_start": _time(times_s[row] if times_s else 0),
        }
        for row, position in enumerate(positions)
    ]
    return {"header": {"stamp": _time(stamp_s), "frame_id": ""}, "joint_names": list(JOINTS), "points": points}


def _time(seconds):
    return dict(zip(("sec", "nanosec"), divmod(round(seconds * 1e9), 10**9), strict=True))
