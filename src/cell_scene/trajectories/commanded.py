"""What a JointTrajectory tells joint_trajectory_controller to do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from cell_scene.errors import CellSceneError
from cell_scene.timing import SECOND_NS

LATENESS_ALLOWED_S = 0.5
"""A trajectory that was stamped "now" by its sender is this old at most when it arrives."""


class TrajectoryRefused(CellSceneError):
    """A trajectory cannot be read, or the controller would not run it as it is written."""


class Point(NamedTuple):
    """Derivatives are empty where it has none."""

    positions: Sequence[float]
    velocities: Sequence[float] = ()
    accelerations: Sequence[float] = ()
    time_s: float = 0.0


@dataclass(frozen=True)
class Commanded:
    """Points in radians and metres. Their times count from ``stamp_ns``, or from their arrival if that is 0."""

    joints: tuple[str, ...]
    points: tuple[Point, ...]
    stamp_ns: int = 0

    @classmethod
    def of_message(cls, message: Any) -> Self:
        """From a trajectory_msgs/JointTrajectory."""
        points = tuple(
            Point(point.positions, point.velocities, point.accelerations, _ns(point.time_from_start) / SECOND_NS)
            for point in message.points
        )
        return cls(tuple(message.joint_names), points, _ns(message.header.stamp))

    @property
    def is_timed(self) -> bool:
        """Without times it is a planner's path, even if its derivatives are filled with zeros."""
        return any(point.time_s or any(point.velocities) or any(point.accelerations) for point in self.points)

    def received_at(self, now_ns: int) -> Self:
        """With times from ``now_ns``. A later stamp is no pause: the arm creeps to the first point all the while.

        Raises:
            TrajectoryRefused: The stamp is so old that the controller would skip a part of the curve.
        """
        if not self.stamp_ns or not self.is_timed:
            return self
        delay_s = (self.stamp_ns - now_ns) / SECOND_NS
        first_s = self.points[0].time_s
        if first_s + delay_s > 0:
            delayed = tuple(point._replace(time_s=point.time_s + delay_s) for point in self.points)
            return replace(self, points=delayed, stamp_ns=0)
        if -delay_s > LATENESS_ALLOWED_S:
            raise TrajectoryRefused(
                f"The trajectory's stamp is {-delay_s:.1f} s old, so the controller would jump past its first point. "
                "Leave header.stamp at 0, which means now."
            )
        return replace(self, stamp_ns=0)

    def require_whole_points(self) -> None:
        """Raises TrajectoryRefused unless there are points, and each has a value for every joint."""
        if not self.points:
            raise TrajectoryRefused("The trajectory has no points.")
        for row, point in enumerate(self.points):
            counts = len(point.positions), len(point.velocities), len(point.accelerations)
            for what, count in zip(Point._fields, counts, strict=False):
                if count != len(self.joints) and (count or what == "positions"):
                    raise TrajectoryRefused(
                        f"Waypoint {row} has {count} {what} for {len(self.joints)} joints. Give one for each joint."
                    )

    def arguments(self) -> dict[str, Any]:
        """The keywords for `Checker.check_trajectory` and its like. Raises TrajectoryRefused."""
        self.require_whole_points()
        positions, velocities, accelerations, times_s = zip(*self.points, strict=True)
        timing = {"times_s": times_s, "velocities": velocities, "accelerations": accelerations}
        return {"joints": self.joints, "waypoints": positions, **(timing if self.is_timed else {})}


def _ns(time: Any) -> int:
    return int(time.sec * SECOND_NS + time.nanosec)
