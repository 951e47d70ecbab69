"""Keeps the joint values that we make up for MoveIt from coming back as measurements.

MoveIt needs one value for a fixture joint that we know only as a range. robot_state_publisher turns it into a frame.
"""

from collections.abc import Collection, Mapping

from cell_scene.model.cell import Cell
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.sources.joint_states import undriven_joints
from cell_scene.sources.reports import Reports
from cell_scene.sources.tf_tree.links import link_frames
from cell_scene.sources.tf_tree.tracks import TransformUnavailable
from cell_scene.sources.tf_tree.tree import TfTree
from cell_scene.timing import NEVER

_GUESSED = "SCENE_TF_GUESSED"


class GuessedFrames:
    """Nothing is placed through such a frame while its joint is a range.

    frames: Of the objects, by their rows.
    heard: The columns that our own joint states have named. It may grow.
    """

    def __init__(
        self, cell: Cell, tree: TfTree, reports: Reports, frames: Mapping[int, str], heard: Collection[int]
    ) -> None:
        self._cell = cell
        self._tree = tree
        self._reports = reports
        self._world = cell.world_frame.removeprefix("/")
        self._frames = {name: frames[row] for row, name in enumerate(cell.objects) if row in frames}
        self._heard = heard
        self._sent = _columns_sent_to_moveit(cell)
        column_of = {joint.child: column for column, joint in enumerate(cell.kinematics.movable)}
        self._columns = [
            (frame, column_of[link])
            for frame, links in link_frames(cell).items()
            for link in links
            if link in column_of
        ]
        self._guessed: dict[str, int] = {}  # Each frame that is a guess now, with its joint's column.
        self._known_since_ns: dict[str, tuple[int, int]] = {}  # The same for those that were, with the time.
        self._shape = -1
        self._standing: set[str] = set()

    def follow(self, snapshot: CellSnapshot | None, now_ns: int) -> None:
        """Takes the joints' ranges from the newest snapshot. Before the first, none is known."""
        if not (self._sent or self._heard):
            return
        guessed = {
            frame: column
            for frame, column in self._columns
            if (column in self._sent or column in self._heard) and frame in self._tree.tracks
            if snapshot is None or snapshot.joint_ranges[column, 0] != snapshot.joint_ranges[column, 1]
        }
        if guessed == self._guessed and (self._shape == self._tree.shape or not guessed):
            return
        self._known_since_ns |= {frame: (column, now_ns) for frame, column in self._guessed.items()}
        self._known_since_ns |= {frame: (column, NEVER) for frame, column in guessed.items()}
        self._guessed = guessed
        self._shape = self._tree.shape
        causes = {name: cause for name, frame in self._frames.items() if (cause := self._cause(frame, now_ns))}
        for name in sorted(self._standing - causes.keys()):
            self._reports.withdraw(_GUESSED, name)
        for name, cause in causes.items():
            text = f"{name} cannot be placed: {cause}. Measure that joint, or place {name} without that frame."
            self._reports.distrust(_GUESSED, name, text)
        self._standing = set(causes)

    def refuse_a_guess(self, frame: str, taken_ns: int) -> None:
        """Raises TransformUnavailable if the frame's pose at that time, on the receiving clock, may rest on a guess."""
        if self._known_since_ns and (cause := self._cause(frame, taken_ns)):
            raise TransformUnavailable(cause, too_early=True)

    def forget(self) -> None:
        """In a new epoch earlier times mean nothing."""
        self._known_since_ns = {frame: (column, NEVER) for frame, column in self._guessed.items()}

    def _cause(self, frame: str, time_ns: int) -> str | None:
        try:
            down, up = self._tree.chain(self._world, frame)
        except TransformUnavailable:
            return None
        for edge in down + up:
            column, known_ns = self._known_since_ns.get(edge, (0, time_ns))
            if time_ns < known_ns:
                joint = self._cell.kinematics.movable[column].name
                return f"frame {edge!r} only repeats the value that we give MoveIt for {joint}, which is not known"
        return None


def _columns_sent_to_moveit(cell: Cell) -> set[int]:
    """All but the axes of robots."""
    if not any(planner.backend.startswith("moveit") for planner in cell.planners):
        return set()
    undriven = set(undriven_joints(cell))
    return {
        column
        for column, joint in enumerate(cell.kinematics.movable)
        if joint.name not in undriven or cell.instance_of_link[joint.child].kind != "robot"
    }
