"""Takes detections and poses in, and places each in the world as the camera stood at its stamp."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from cell_scene.geometry.poses import Floats, transform_points
from cell_scene.geometry.shapes import digest_of
from cell_scene.messages.cdr import Malformed
from cell_scene.messages.detections import Detection
from cell_scene.messages.pose_rows import checked_poses
from cell_scene.model.cell import Cell
from cell_scene.scene.provider import CellProvider
from cell_scene.sources.cameras.camera import Camera, Picture, ShownPool, Sighting
from cell_scene.sources.cameras.disagreements import CameraClaim, Disagreements
from cell_scene.sources.cameras.doubts import FLICKER_NS, CameraDoubts
from cell_scene.sources.cameras.evidence import BodyExtent, place_any_of
from cell_scene.sources.cameras.names import DetectionNames, Target, Unnamed
from cell_scene.sources.cameras.silence import Silence
from cell_scene.sources.cameras.unknown_obstacles import Ball, UnknownObstacles, ball_around
from cell_scene.sources.reports import Reports, shortened
from cell_scene.sources.stamps import Order, StampWatch, Timebase
from cell_scene.sources.tf_tree.guesses import GuessedFrames
from cell_scene.sources.tf_tree.links import link_frames
from cell_scene.sources.tf_tree.tracks import TransformUnavailable
from cell_scene.sources.tf_tree.tree import TfTree
from cell_scene.timing import NEVER, SECOND_NS, to_ns

TF_WAIT_NS = SECOND_NS * 3 // 10
"""How long a detection waits for a transform that is late."""

MAX_CAMERAS = 256

_MAX_WAITING = 128
_MAX_DOUBTS = 64
_CONFLICT = "SCENE_DETECTION_CONFLICT"
_UNKNOWN = "SCENE_DETECTION_UNKNOWN"
_UNPLACED = "SCENE_DETECTION_UNPLACED"

type Named = list[tuple[Target | None, Detection]]


class Detections:
    def __init__(
        self,
        cell: Cell,
        tree: TfTree,
        provider: CellProvider,
        reports: Reports,
        timebase: Timebase,
        silence: Silence,
        guesses: GuessedFrames,
    ) -> None:
        self._cell = cell
        self._tree = tree
        self._provider = provider
        self._reports = reports
        self._timebase = timebase
        self._silence = silence
        self._guesses = guesses
        self._world = cell.world_frame.removeprefix("/")
        self._specs = list(cell.objects.values())
        self._names = DetectionNames(cell)
        self._members: defaultdict[str, list[int]] = defaultdict(list)
        for row, spec in enumerate(self._specs):
            if spec.pool is not None:
                self._members[spec.pool].append(row)
        self._other_frames = {*link_frames(cell), *(spec.frame for spec in self._specs)}
        self._bodies: dict[Target, list[BodyExtent]] = {}
        self._cameras: dict[tuple[str, str], Camera] = {}
        self._doubts = CameraDoubts(reports, self._cameras.values())
        self._to_review: dict[Camera, None] = {}
        self.frames: set[str] = set()
        """Those in which anything has been reported."""
        self.unknown = UnknownObstacles(cell, provider, reports, FLICKER_NS)
        self.disagreements = Disagreements(cell)
        self.deadline_ns = NEVER
        """When the oldest waiting picture is given up; NEVER if none waits."""

    def hear(self, topic: str, stamp_ns: int, frame: str, detections: list[Detection], now_ns: int) -> None:
        """One Detection3DArray, with its header's stamp and frame."""
        sender = self._sender(topic, frame or next((each.frame for each in detections), ""))
        named = self._name(sender, detections, now_ns)
        stamp_ns = stamp_ns or max((each.stamp_ns for each in detections), default=0)
        is_new = self._silence.hear(sender, stamp_ns, now_ns)
        self._note_pools(sender, named, is_new, now_ns)
        if is_new and (self.unknown.covers or sender.pools):
            self._to_review[sender] = None
            self.deadline_ns = min(self.deadline_ns, now_ns + TF_WAIT_NS)
        self._queue(sender, self._without_double_claims(sender, named, now_ns), now_ns)
        self._doubts.settle_old(sender, now_ns)
        self._silence.judge(now_ns)

    def hear_pose(self, topic: str, rows: list[int], pose: Detection, now_ns: int) -> None:
        sender = self._camera(topic, "")  # One source, whatever frames it uses.
        self._queue(sender, [(row, pose) for row in rows], now_ns)
        self._doubts.settle_old(sender, now_ns)

    def flush(self, now_ns: int) -> None:
        if self.deadline_ns == NEVER:
            return
        self.deadline_ns = NEVER
        for camera in self._cameras.values():
            while camera.waiting and self._place(camera, camera.waiting[0], now_ns):
                camera.waiting.popleft()
            if camera.waiting:
                self.deadline_ns = min(self.deadline_ns, camera.waiting[0].received_ns + TF_WAIT_NS)
        for sender in self._to_review:
            self.unknown.review(sender, now_ns)
            self._review_pools(sender)
        self._to_review.clear()

    def wanted_transforms(self) -> Iterator[tuple[str, int]]:
        return ((camera.frame, picture.stamp_ns) for camera in self._cameras.values() for picture in camera.waiting)

    def ages_s(self, now_ns: int) -> dict[str, float]:
        """Seconds since each camera's stamp last advanced."""
        heard = (camera for camera in self._cameras.values() if camera.watch.fresh_ns != -NEVER)
        return {camera.name: (now_ns - camera.watch.fresh_ns) / SECOND_NS for camera in heard}

    def forget(self, now_ns: int) -> None:
        """Doubts and covers outlast an epoch: a clock that jumps takes nothing out of the cell."""
        for camera in self._cameras.values():
            camera.watch = StampWatch(camera.name, self._timebase, topic=camera.topic)
            camera.watches.clear()
            camera.waiting.clear()
            for shown in camera.pools.values():
                shown.shown_ns = now_ns
            camera.doubts = dict.fromkeys(camera.doubts, -NEVER)
        self._to_review.clear()
        self.unknown.begin_epoch(now_ns)
        self.disagreements.forget()
        self.deadline_ns = NEVER

    def _sender(self, topic: str, frame: str) -> Camera:
        """A message without a frame is from its topic's camera, if that has just one."""
        if not frame:
            named = [each for each in self._cameras.values() if each.topic == topic and each.is_established]
            if len(named) == 1:
                return named[0]
        return self._camera(topic, frame)

    def _camera(self, topic: str, frame: str) -> Camera:
        if (topic, frame) not in self._cameras:
            if len(self._cameras) >= MAX_CAMERAS:
                raise Malformed(f"detections have come in more than {MAX_CAMERAS} frames")
            self.frames.add(frame)
            name = f"{topic} (frame {shortened(frame)!r})"
            self._cameras[topic, frame] = Camera(topic, frame, name, StampWatch(name, self._timebase, topic=topic))
        return self._cameras[topic, frame]

    def _name(self, sender: Camera, detections: list[Detection], now_ns: int) -> Named:
        """Leaves out what is ignored, and what is unknown and cannot be covered."""
        named: Named = []
        for detection in detections:
            target = self._names.target_of(detection)
            if not isinstance(target, Unnamed):
                named.append((target, detection))
                if self._is_second_opinion(sender, target):
                    self._provider.suspect(self._rows_of(target))
            elif target is Unnamed.UNKNOWN and self.unknown.count and ball_around(detection):
                named.append((None, detection))
            elif target is Unnamed.UNKNOWN:
                self._doubt_unknown(sender, detection, now_ns)
        return named

    def _without_double_claims(self, sender: Camera, named: Named, now_ns: int) -> Named:
        claims = Counter(target for target, _ in named if isinstance(target, int))
        for row in (row for row, count in claims.items() if count > 1):
            name = self._specs[row].entity_id
            text = f"{claims[row]} detections in one message on {sender.topic} claim to be {name}, so none was taken."
            self._doubts.add(sender, _CONFLICT, name, f"{text} Give each part an ID, or make them a pool.", now_ns)
        return [(target, each) for target, each in named if not isinstance(target, int) or claims[target] == 1]

    def _is_second_opinion(self, camera: Camera, target: Target | None) -> bool:
        """Whether TF, or a pose topic other than this one, places the object."""
        if not isinstance(target, int):
            return False
        spec = self._specs[target]
        return bool(spec.frame) or spec.pose_topic not in (None, camera.topic)

    def _rows_of(self, target: Target) -> list[int]:
        return self._members[target] if isinstance(target, str) else [target]

    def _doubt_unknown(self, sender: Camera, detection: Detection, now_ns: int) -> None:
        name = shortened(detection.label or detection.instance)
        if (_UNKNOWN, name) not in sender.doubts and len(sender.doubts) >= _MAX_DOUBTS:
            name = "..."
        text = ""
        if not self._reports.stands(_UNKNOWN, name):
            if ball_around(detection) is None:
                remedy = "have its box's place and size reported, so that unknown_obstacles can cover it"
            else:
                remedy = f"raise unknown_obstacles from {self.unknown.count} to have it covered"
            text = f"{sender.name} shows {self._names.describe(detection)} Register it, ignore it, or {remedy}."
        self._doubts.add(sender, _UNKNOWN, name, text, now_ns)

    def _queue(self, sender: Camera, named: Named, now_ns: int) -> None:
        pictures: dict[tuple[Camera, int], Picture] = {}
        for target, detection in named:
            camera = self._camera(sender.topic, detection.frame)
            if target is None:  # It has no stamps of its own to be ordered by.
                fresh_ns = now_ns
                lag_ns = sender.watch.delay_ns + max(sender.watch.newest_ns - detection.stamp_ns, 0)
            else:
                watch = camera.watches.get(target) or self._new_watch(sender, camera, target)
                if watch.admit(detection.stamp_ns, now_ns) not in (Order.NEWER, Order.SAME):
                    continue
                fresh_ns = watch.fresh_ns
                lag_ns = watch.delay_ns
            if (key := (camera, detection.stamp_ns)) not in pictures:
                pictures[key] = Picture(sender, detection.stamp_ns, now_ns)
                camera.waiting.append(pictures[key])
                self.deadline_ns = min(self.deadline_ns, now_ns + TF_WAIT_NS)
            pictures[key].sightings.append(Sighting(target, fresh_ns, detection))
            pictures[key].lag_ns = max(pictures[key].lag_ns, lag_ns)
        for camera, _ in pictures:
            while len(camera.waiting) > _MAX_WAITING:
                self._place(camera, camera.waiting.popleft(), now_ns, may_wait=False)

    def _new_watch(self, sender: Camera, camera: Camera, target: Target) -> StampWatch:
        """Stamps are ordered for each object apart: detectors of one camera may take very different times."""
        rows = self._rows_of(target)
        for row in rows:
            self._silence.rely_on(sender, row)
        spec = self._specs[rows[-1]]
        name = f"{target if isinstance(target, str) else spec.entity_id} on {camera.name}"
        camera.watches[target] = StampWatch(name, self._timebase, to_ns(spec.max_age_s), topic=camera.topic)
        return camera.watches[target]

    def _place(self, camera: Camera, picture: Picture, now_ns: int, *, may_wait: bool = True) -> bool:
        """Returns False if it should wait on."""
        try:
            world_from_camera = self._tree.lookup(self._world, camera.frame, picture.stamp_ns)
            self._guesses.refuse_a_guess(camera.frame, picture.received_ns - picture.lag_ns)
        except TransformUnavailable as failure:
            if may_wait and not failure.too_early and now_ns < picture.received_ns + TF_WAIT_NS:
                return False
            text = f"What {camera.name} saw at {picture.stamp_ns / SECOND_NS:.3f} s cannot be placed: {failure}."
            remedy = "Check the header, and that frame's publisher."
            self._doubts.add(picture.sender, _UNPLACED, camera.name, f"{text} {remedy}", now_ns)
            self._provider.suspect(target for target, _, _ in picture.sightings if isinstance(target, int))
            return True
        self._doubts.settle(picture.sender, _UNPLACED, camera.name)
        viewpoint = self._viewpoint(camera, world_from_camera)
        self._observe(camera, picture, world_from_camera, viewpoint, now_ns)
        for target, _, detection in picture.sightings:
            if target is None and (ball := ball_around(detection)):
                ball = Ball(transform_points(world_from_camera, ball.centre[None])[0], ball.radius_m)
                if not self.unknown.cover(picture, ball, viewpoint, partial(self._names.describe, detection), now_ns):
                    self._doubt_unknown(picture.sender, detection, now_ns)
        return True

    def _viewpoint(self, camera: Camera, world_from_camera: Floats) -> Floats | None:
        """A detector may report in the frame of the world, a link or an object, which does not say where it is."""
        xyz: Floats = world_from_camera[:3, 3]
        return xyz if xyz.any() and camera.frame not in self._other_frames else None

    def _observe(
        self, camera: Camera, picture: Picture, world_from_camera: Floats, viewpoint: Floats | None, now_ns: int
    ) -> None:
        known = [(target, fresh_ns, each) for target, fresh_ns, each in picture.sightings if target is not None]
        if not known:
            return
        targets, fresh_ns, detections = zip(*known, strict=True)
        poses = checked_poses(np.array([detection.row for detection in detections]))
        errors_m = np.zeros(len(known))
        for i, detection in enumerate(detections):
            if detection.covariance or detection.is_box_only or any(detection.size):
                poses[i], errors_m[i] = place_any_of(self._bodies_of(targets[i]), detection, poses[i])
        poses = world_from_camera @ poses
        scores = np.array([detection.score for detection in detections])
        singles = []
        by_pool: defaultdict[str, list[int]] = defaultdict(list)
        for i, target in enumerate(targets):
            if isinstance(target, str):
                by_pool[target].append(i)
                continue
            claim = CameraClaim(camera, fresh_ns[i], picture.lag_ns, poses[i], errors_m[i])
            self._compare(picture.sender, target, claim, scores[i])
            if not self._is_second_opinion(camera, target):
                singles.append(i)
        if singles:
            self._provider.observe_poses(
                [targets[i] for i in singles],
                poses[singles],
                np.take(fresh_ns, singles),
                scores[singles],
                now_ns=now_ns,
                lag_ns=picture.lag_ns,
                error_m=errors_m[singles],
                viewpoint=viewpoint,
            )
        for pool, members in by_pool.items():
            self._provider.observe_class(
                pool,
                poses[members],
                scores[members],
                fresh_ns[members[0]],
                picture.lag_ns,
                camera.name,
                error_m=errors_m[members],
                viewpoint=viewpoint,
            )

    def _note_pools(self, sender: Camera, named: Named, is_new: bool, now_ns: int) -> None:
        for pool, frame in dict.fromkeys((target, each.frame) for target, each in named if isinstance(target, str)):
            shown = sender.pools.setdefault((pool, self._camera(sender.topic, frame).name), ShownPool(now_ns))
            shown.shown_ns = now_ns
            if not is_new:
                shown.patience_ns = to_ns(self._specs[self._members[pool][0]].max_age_s)

    def _review_pools(self, sender: Camera) -> None:
        """Tells the provider of each class that the camera's newest picture lacks."""
        watch = sender.watch
        for (pool, camera), shown in sender.pools.items():
            if watch.fresh_ns > shown.shown_ns + shown.patience_ns:
                self._provider.observe_class(pool, np.empty((0, 4, 4)), 1.0, watch.fresh_ns, watch.delay_ns, camera)

    def _bodies_of(self, target: Target) -> list[BodyExtent]:
        if target not in self._bodies:
            shapes = [self._cell.shapes.get(self._specs[row].entity_id, ()) for row in self._rows_of(target)]
            self._bodies[target] = [BodyExtent(each) for each in {digest_of(each): each for each in shapes}.values()]
        return self._bodies[target]

    def _compare(self, sender: Camera, row: int, claim: CameraClaim, score: float) -> None:
        spec = self._specs[row]
        if not self._is_second_opinion(claim.camera, row):
            text = self.disagreements.with_other_camera(spec, claim)
        elif score >= spec.min_confidence:
            text = self.disagreements.with_own_source(spec, self._bodies_of(row)[0], claim)
        else:
            return
        if text:
            self._doubts.add(sender, _CONFLICT, spec.entity_id, text, claim.fresh_ns)
