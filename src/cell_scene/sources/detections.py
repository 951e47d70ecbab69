"""Finds which object each detection is, and places it in the world as the camera stood at the detection's stamp."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from cell_scene.cell.model import Cell
from cell_scene.errors import did_you_mean
from cell_scene.geometry.poses import Floats
from cell_scene.geometry.shapes import radius_of
from cell_scene.scene.provider import CellProvider
from cell_scene.sources.cdr import Malformed
from cell_scene.sources.detection_message import Detection
from cell_scene.sources.pose_rows import checked_poses
from cell_scene.sources.reports import Reports, shortened
from cell_scene.sources.stamps import Order, StampWatch, Timebase
from cell_scene.sources.tf_tracks import TransformUnavailable
from cell_scene.sources.tf_tree import TfTree
from cell_scene.timing import NEVER, SECOND_NS, to_ns

TF_WAIT_NS = SECOND_NS * 3 // 10
"""How long a detection waits for a transform that is late."""

MAX_CAMERAS = 256

_FLICKER_NS = SECOND_NS // 2  # A doubt ends when its camera has shown a picture without it, this long after the last.
_MAX_WAITING = 128
_MAX_DOUBTS = 64
_LEAST_DISAGREEMENT_M = 0.05
_CLAIMED_TWICE = "SCENE_DETECTION_CONFLICT"
_UNPLACED = "SCENE_DETECTION_UNPLACED"

type Target = int | str
"""An object's row, or a pool's class."""


@dataclass
class _Picture:
    """The sightings of one message that share a frame and a stamp."""

    stamp_ns: int
    received_ns: int
    lag_ns: int = 0
    sightings: list[tuple[Target, int, Detection]] = field(default_factory=list)  # Each with when it was fresh.


@dataclass
class _Camera:
    """One frame on one topic."""

    name: str
    frame: str
    watches: dict[Target, StampWatch] = field(default_factory=dict)
    waiting: deque[_Picture] = field(default_factory=deque)
    doubts: dict[tuple[str, str], int] = field(default_factory=dict)


class Detections:
    def __init__(self, cell: Cell, tree: TfTree, provider: CellProvider, reports: Reports, timebase: Timebase) -> None:
        self._cell, self._tree, self._provider, self._reports, self._timebase = cell, tree, provider, reports, timebase
        self._world = cell.world_frame.removeprefix("/")
        self._specs = list(cell.objects.values())
        self._row_of = {s.entity_id: row for row, s in enumerate(self._specs) if not s.frame and not s.pose_topic}
        self._placed_otherwise = {s.entity_id: row for row, s in enumerate(self._specs) if s.frame or s.pose_topic}
        self._pools = {spec.pool: spec for spec in self._specs if spec.pool is not None}
        self._cameras: dict[tuple[str, str], _Camera] = {}
        self._last_claim: dict[int, tuple[_Camera, int, Floats]] = {}
        self.deadline_ns = NEVER
        """When the oldest waiting picture is given up; NEVER if none waits."""

    def hear(self, topic: str, array_frame: str, detections: list[Detection], now_ns: int) -> None:
        source = self._camera(topic, array_frame)
        named = [(target, each) for each in detections if (target := self._target(source, each, now_ns)) is not None]
        claims = Counter(target for target, _ in named if isinstance(target, int))
        for row in (row for row, count in claims.items() if count > 1):
            name = self._specs[row].entity_id
            text = f"{claims[row]} detections in one message on {topic} claim to be {name}, so none was taken."
            self._doubt(source, _CLAIMED_TWICE, name, f"{text} Give each part an ID, or make them a pool.", now_ns)
        self._queue(
            topic, [(target, each) for target, each in named if isinstance(target, str) or claims[target] == 1], now_ns
        )
        for key in [key for key, seen_ns in source.doubts.items() if now_ns - seen_ns >= _FLICKER_NS]:
            self._settle_doubt(source, key)

    def hear_pose(self, topic: str, rows: list[int], pose: Detection, now_ns: int) -> None:
        self._queue(topic, [(row, pose) for row in rows], now_ns)

    def flush(self, now_ns: int) -> None:
        if self.deadline_ns == NEVER:
            return
        self.deadline_ns = NEVER
        for camera in self._cameras.values():
            while camera.waiting and self._place(camera, camera.waiting[0], now_ns):
                camera.waiting.popleft()
            if camera.waiting:
                self.deadline_ns = min(self.deadline_ns, camera.waiting[0].received_ns + TF_WAIT_NS)

    def wanted_transforms(self) -> Iterator[tuple[str, int]]:
        return ((camera.frame, picture.stamp_ns) for camera in self._cameras.values() for picture in camera.waiting)

    def forget(self) -> None:
        """Doubts outlast an epoch: a clock that jumps takes nothing out of the cell."""
        for camera in self._cameras.values():
            camera.watches.clear()
            camera.waiting.clear()
            camera.doubts = dict.fromkeys(camera.doubts, -NEVER)
        self._last_claim.clear()
        self.deadline_ns = NEVER

    def _camera(self, topic: str, frame: str) -> _Camera:
        if (topic, frame) not in self._cameras:
            if len(self._cameras) >= MAX_CAMERAS:
                raise Malformed(f"detections have come in more than {MAX_CAMERAS} frames")
            self._cameras[topic, frame] = _Camera(f"{topic} (frame {shortened(frame)!r})", frame)
        return self._cameras[topic, frame]

    def _target(self, camera: _Camera, detection: Detection, now_ns: int) -> Target | None:
        """The instance ID decides, then the class. None for what is ignored, unknown, or placed by another source."""
        registry, ignored = self._cell.registry, self._cell.ignored_detections
        for name in (detection.instance, detection.label):
            if name in self._pools:
                return name
            if name in registry:
                if (entity := registry.resolve(name).entity_id) in self._placed_otherwise:
                    self._provider.suspect([self._placed_otherwise[entity]])
                return self._row_of.get(entity)
            if name in ignored:
                return None
        code, name = "SCENE_DETECTION_UNKNOWN", shortened(detection.label or detection.instance)
        if (code, name) not in camera.doubts and len(camera.doubts) >= _MAX_DOUBTS:
            name = "..."
        text = ""
        if not self._reports.stands(code, name):
            both = f"id {shortened(detection.instance)!r} and class {shortened(detection.label)!r}"
            hint = did_you_mean(name, [*self._row_of, *self._pools])
            text = f"{camera.name} shows something with {both}, which the cell lacks.{hint} Register it, or ignore it."
        self._doubt(camera, code, name, text, now_ns)
        return None

    def _doubt(self, camera: _Camera, code: str, subject: str, text: str, now_ns: int) -> None:
        camera.doubts[code, subject] = now_ns
        self._reports.distrust(code, subject, text)

    def _settle_doubt(self, camera: _Camera, key: tuple[str, str]) -> None:
        del camera.doubts[key]
        if not any(key in other.doubts for other in self._cameras.values()):
            self._reports.withdraw(*key)

    def _queue(self, topic: str, named: list[tuple[Target, Detection]], now_ns: int) -> None:
        pictures: dict[tuple[str, int], _Picture] = {}
        for target, detection in named:
            camera = self._camera(topic, detection.frame)
            watch = camera.watches.get(target) or self._new_watch(camera, target)
            if watch.admit(detection.stamp_ns, now_ns) not in (Order.NEWER, Order.SAME):
                continue
            if (key := (detection.frame, detection.stamp_ns)) not in pictures:
                pictures[key] = _Picture(detection.stamp_ns, now_ns)
                camera.waiting.append(pictures[key])
                self.deadline_ns = min(self.deadline_ns, now_ns + TF_WAIT_NS)
            pictures[key].sightings.append((target, watch.fresh_ns, detection))
            pictures[key].lag_ns = max(pictures[key].lag_ns, watch.delay_ns)
        for camera in (self._camera(topic, frame) for frame, _ in pictures):
            while len(camera.waiting) > _MAX_WAITING:
                self._place(camera, camera.waiting.popleft(), now_ns, may_wait=False)

    def _new_watch(self, camera: _Camera, target: Target) -> StampWatch:
        """Stamps are ordered for each object apart: detectors of one camera may take very different times."""
        spec = self._pools[target] if isinstance(target, str) else self._specs[target]
        name = f"{target if isinstance(target, str) else spec.entity_id} on {camera.name}"
        camera.watches[target] = StampWatch(name, self._timebase, to_ns(spec.max_age_s))
        return camera.watches[target]

    def _place(self, camera: _Camera, picture: _Picture, now_ns: int, *, may_wait: bool = True) -> bool:
        """Returns False if it should wait on."""
        try:
            world_from_camera = self._tree.lookup(self._world, camera.frame, picture.stamp_ns)
        except TransformUnavailable as failure:
            if may_wait and not failure.too_early and now_ns < picture.received_ns + TF_WAIT_NS:
                return False
            text = f"What {camera.name} saw at {picture.stamp_ns / SECOND_NS:.3f} s cannot be placed: {failure}."
            self._reports.distrust(_UNPLACED, camera.name, f"{text} Check the header, and that frame's publisher.")
            self._provider.suspect(target for target, _, _ in picture.sightings if isinstance(target, int))
            return True
        self._reports.withdraw(_UNPLACED, camera.name)
        targets, fresh_ns, detections = zip(*picture.sightings, strict=True)
        poses = world_from_camera @ checked_poses(np.array([detection.row for detection in detections]))
        scores = np.array([detection.score for detection in detections])
        by_pool: defaultdict[str, list[int]] = defaultdict(list)
        for i, target in enumerate(targets):
            if isinstance(target, str):
                by_pool[target].append(i)
            else:
                self._compare_with_other_cameras(camera, target, fresh_ns[i], poses[i, :3, 3])
        if singles := [i for i, target in enumerate(targets) if isinstance(target, int)]:
            rows, fresh = [targets[i] for i in singles], np.take(fresh_ns, singles)
            self._provider.observe_poses(
                rows, poses[singles], fresh, scores[singles], now_ns=now_ns, lag_ns=picture.lag_ns
            )
        for pool, members in by_pool.items():
            self._provider.observe_class(
                pool, poses[members], scores[members], fresh_ns[members[0]], picture.lag_ns, camera.name
            )
        return True

    def _compare_with_other_cameras(self, camera: _Camera, row: int, fresh_ns: int, xyz: Floats) -> None:
        """Two cameras may see one part. If they put it further apart than its own size, they see two."""
        other, other_ns, other_xyz = self._last_claim.get(row, (camera, 0, xyz))
        self._last_claim[row] = camera, fresh_ns, xyz
        spec = self._specs[row]
        if other is camera or abs(fresh_ns - other_ns) > to_ns(spec.max_age_s):
            return
        size_m = max(radius_of(self._cell.shapes.get(spec.entity_id, ())), _LEAST_DISAGREEMENT_M)
        apart_m = float(np.linalg.norm(xyz - other_xyz))
        if apart_m > size_m + 2 * spec.pose_error_m + (spec.max_speed_m_s or 0.0) * spec.max_age_s:
            text = f"{other.name} and {camera.name} put {spec.entity_id} {apart_m:.3f} m apart."
            remedy = "Give each part an ID, or check the calibration."
            self._doubt(camera, _CLAIMED_TWICE, spec.entity_id, f"{text} {remedy}", fresh_ns)
