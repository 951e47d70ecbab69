"""`SceneClient`: a running cell as a planner in Python needs it."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike
from rclpy.node import Node

from cell_scene.cell.load import load_cell
from cell_scene.errors import CellSceneError
from cell_scene.model.cell import Cell, Planner
from cell_scene.ros import topics
from cell_scene.ros.runtime.follower import POLL_S, Follower, View
from cell_scene.ros.runtime.joint_states import JointStateReader
from cell_scene.ros.runtime.process import private_node
from cell_scene.ros.runtime.worker_loop import Entities, Wait, first_message
from cell_scene.scene.snapshot import CellSnapshot, Reason

if TYPE_CHECKING:
    from cell_scene.planners.checks import Checker, Clearance, Result
    from cell_scene.planners.checks.timing import Derivatives
    from cell_scene.planners.contract import Contract
    from cell_scene.planners.tesseract.backend import TesseractBackend
    from cell_scene.trajectories.watched import StartGiven, WatchedTrajectory


class SceneUnavailable(CellSceneError, TimeoutError):
    """The cell did not reach the state that was waited for. The text says what state it is in."""


class SceneClient:
    """Follows a cell on a thread of its own, so nothing needs to spin. Close it, or use it in a `with`.

    cell: A Cell or its file. By default, the file that the registry names, waited for up to ``timeout_s``.
        When the nodes are reloaded, the file is read again.
    node: Your own node, whose namespace and remaps then apply. By default a private one in ``namespace``.
    on_quiet: Called on the client's thread, with the reason, each time that the provider stops vouching.
    """

    def __init__(
        self,
        cell: Cell | Path | str | None = None,
        *,
        namespace: str = "",
        node: Node | None = None,
        on_quiet: Callable[[Reason], None] | None = None,
        timeout_s: float = 10.0,
    ) -> None:
        self._on_quiet = on_quiet
        self._news = threading.Condition()
        self._view = View()
        self._checker: Checker | None = None
        self._mirrors: dict[str | None, tuple[TesseractBackend, Contract]] = {}
        with ExitStack() as stack:
            entities = stack.enter_context(Entities(node or stack.enter_context(private_node(namespace))))
            self.cell = cell if isinstance(cell, Cell) else load_cell(Path(cell or _file_in_use(entities, timeout_s)))
            self._tried_digest = self.cell.digest
            self._follower = Follower(entities, self.cell)
            self._joint_states = JointStateReader(entities, self.cell)
            entities.start_loop("scene client", self._step)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()

    @property
    def snapshot(self) -> CellSnapshot | None:
        """The latest; None before the first. It is untrusted, with the reason, once the provider has gone quiet."""
        return self._follower.poll().snapshot

    @property
    def provider_alive(self) -> bool:
        return self._follower.poll().doubt is None

    def wait_for(self, wanted: Callable[[CellSnapshot], bool], timeout_s: float = 10.0) -> CellSnapshot:
        """The first snapshot that ``wanted`` accepts, from the latest on. Raises SceneUnavailable."""
        deadline_s = time.monotonic() + timeout_s
        while True:
            view = self._follower.poll()
            if view.snapshot is not None and wanted(view.snapshot):
                return view.snapshot
            if time.monotonic() >= deadline_s:
                state = " ".join(map(str, view.reasons)) or f"It is trusted, at revision {_revision(view)}."
                raise SceneUnavailable(f"The scene was not as wanted within {timeout_s:g} s. {state}")
            with self._news:
                if self._view is view:
                    self._news.wait(min(POLL_S, deadline_s - time.monotonic()))

    def wait_until_trusted(self, timeout_s: float = 10.0) -> CellSnapshot:
        return self.wait_for(lambda snapshot: snapshot.trusted, timeout_s)

    def wait_for_revision(self, revision: int, epoch: int, timeout_s: float = 10.0) -> CellSnapshot:
        """A snapshot at that revision or later, trusted or not. Revisions compare only within an epoch."""
        return self.wait_for(lambda snapshot: snapshot.epoch == epoch and snapshot.revision >= revision, timeout_s)

    def check(
        self,
        joints: Sequence[str],
        waypoints: ArrayLike,
        robot: str | None = None,
        *,
        times_s: ArrayLike | None = None,
        velocities: "Derivatives" = None,
        accelerations: "Derivatives" = None,
        start: "StartGiven" = "current",
    ) -> "Result":
        """Checks a motion here, against the latest snapshot. An untrusted scene never answers clear.

        Args:
            start: By default the motion begins where the robot stands, at its measured velocity. For a later motion,
                give a `Start`, or None to begin at the first waypoint. The rest is as in `Checker.check_trajectory`.

        Raises:
            CheckRefused: The motion makes no sense for this cell.
            SceneUnavailable: No snapshot came within 10 s.
        """
        timing = {"times_s": times_s, "velocities": velocities, "accelerations": accelerations}
        snapshot, watched = self._watched({"joints": joints, "waypoints": waypoints, "robot": robot, **timing}, start)
        return watched.update(snapshot)

    def clearance(
        self,
        joints: Sequence[str],
        waypoints: ArrayLike,
        robot: str | None = None,
        *,
        times_s: ArrayLike | None = None,
        velocities: "Derivatives" = None,
        accelerations: "Derivatives" = None,
        start: "StartGiven" = "current",
    ) -> "Clearance":
        """The least distance along the motion, in metres, with its pair and its place. Otherwise as `check`."""
        timing = {"times_s": times_s, "velocities": velocities, "accelerations": accelerations}
        snapshot, watched = self._watched({"joints": joints, "waypoints": waypoints, "robot": robot, **timing}, start)
        return watched.clearance(snapshot)

    def mirror(self, robot: str | None = None, timeout_s: float = 10.0) -> "TesseractBackend":
        """A local Tesseract scene, brought up to a trusted snapshot. It changes only in this call.

        ``robot`` is the instance to plan for; it may be left out if the cell's planners all move the same one.
        """
        from cell_scene.planners.contract import Contract
        from cell_scene.planners.tesseract.backend import TesseractBackend

        snapshot = self.wait_until_trusted(timeout_s)
        robots = {planner.robot for planner in snapshot.cell.planners}
        if robot is None and len(robots) > 1:
            raise CellSceneError(f"Name the robot to mirror: {', '.join(sorted(filter(None, robots)))}.")
        robot = robot or robots.pop()
        if robot not in self._mirrors or self._mirrors[robot][0].cell is not snapshot.cell:
            backend = TesseractBackend(snapshot.cell, Planner("mirror", robot=robot))
            self._mirrors[robot] = backend, Contract(backend)
        backend, contract = self._mirrors[robot]
        contract.sync(snapshot)
        return backend

    def _watched(self, arguments: dict[str, Any], start: "StartGiven") -> tuple[CellSnapshot, "WatchedTrajectory"]:
        from cell_scene.planners.checks import Checker
        from cell_scene.proof.compile import ensure_compiled
        from cell_scene.trajectories.watched import WatchedTrajectory

        ensure_compiled()  # First, or the snapshot would be old by the time that it is judged.
        snapshot = self.wait_for(lambda _: True)
        if self._checker is None or self._checker.cell is not snapshot.cell:
            self._checker = Checker(snapshot.cell)
        return snapshot, WatchedTrajectory(self._checker, arguments, start, self._joint_states.latest_velocities())

    def _step(self) -> Wait:
        view = self._follower.poll()
        if self._follower.provider_digest != self._tried_digest:
            self._tried_digest = self._follower.provider_digest
            self._load_again()
        with self._news:
            before = self._view
            self._view = view
            self._news.notify_all()
        if self._on_quiet and view.doubt and not before.doubt:
            self._on_quiet(view.doubt)
        return POLL_S, (self._follower.snapshots,)

    def _load_again(self) -> None:
        with suppress(CellSceneError, OSError):  # The snapshot's reason says that the files differ.
            if (cell := load_cell(self.cell.path)).digest == self._tried_digest:
                self.cell = cell
                self._follower.change_cell(cell)


def _revision(view: View) -> int:
    return view.received.revision if view.received else 0


def _file_in_use(entities: Entities, timeout_s: float) -> str:
    manifest = first_message(entities.node, topics.MANIFEST, timeout_s)
    if manifest is None:
        raise SceneUnavailable(
            f"No scene_registry answered in the namespace {entities.node.get_namespace()} within {timeout_s:g} s."
        )
    return str(manifest.cell_file)
