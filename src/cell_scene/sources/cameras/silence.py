"""Ends trust while a source that could show a part, or show that it is gone, gives no sign of life."""

from collections.abc import Callable, Collection, Iterable, Iterator

from cell_scene.model.cell import Cell, SceneObject
from cell_scene.scene.provider import CellProvider
from cell_scene.sources.cameras.camera import Camera
from cell_scene.sources.reports import Reports
from cell_scene.timing import NEVER, SECOND_NS, to_ns

SHORTEST_SILENCE_NS = SECOND_NS
"""At 10 Hz, with a fifth of the frames lost, a gap of half a second comes once a minute, and one of a second daily."""

_SILENT = "SCENE_SOURCE_SILENT"

type Complaints = Iterator[tuple[str, str]]
"""Subjects and texts."""


class Silence:
    """An object that is present has an age of its own. This is the age of all that says "nothing is there".

    is_static: Whether an object's frame hangs on static transforms alone.
    """

    def __init__(self, cell: Cell, provider: CellProvider, reports: Reports, is_static: Callable[[int], bool]) -> None:
        self._cell = cell
        self._provider = provider
        self._reports = reports
        self._is_static = is_static
        self._specs = list(cell.objects.values())
        self._topics = [topic for topic in cell.topics.detections if topic not in cell.triggered_cameras]
        solid = {row: spec for row, spec in enumerate(self._specs) if spec.entity_id in cell.shapes}
        self._detected = {row for row, spec in solid.items() if spec.pose is None and not self._topic_of(spec)}
        tracked = {
            row: spec for row, spec in solid.items() if self._topic_of(spec) not in {None, *cell.triggered_cameras}
        }
        self._tracked = {spec.entity_id: row for row, spec in tracked.items()}
        self._said_absent_ns = {row: -NEVER for row, spec in tracked.items() if not spec.present}
        self._longest_ns = max((self._limit_ns(row) for row in self._detected), default=NEVER)
        self._limits_ns: dict[Camera, int] = {}
        self._cameras: dict[str, list[Camera]] = {topic: [] for topic in cell.topics.detections}
        self._held: Collection[str] = set()
        self._unneeded_ns = -NEVER  # When the world last rested on no camera.
        self._standing: set[str] = set()
        self.deadline_ns = NEVER

    def limit_ns(self, camera: Camera) -> int:
        """How long a camera may be silent: the least `max_age_s` of what it has shown, else the most of any."""
        return self._limits_ns.get(camera, self._longest_ns)

    def hear(self, camera: Camera, stamp_ns: int, now_ns: int) -> bool:
        """Returns whether the message's stamp is new, so that it shows the camera to be alive."""
        if camera not in self._cameras[camera.topic]:
            self._cameras[camera.topic].append(camera)
        watch = camera.watch
        limit_ns = self.limit_ns(camera)
        watch.allowed_lag_ns = None if limit_ns == NEVER else limit_ns
        # An old stamp may be a slower detector's. Only when no new one comes has the clock stopped or stepped back.
        is_overdue = now_ns - watch.fresh_ns > (watch.allowed_lag_ns or SHORTEST_SILENCE_NS)
        newest_ns = watch.newest_ns
        if stamp_ns and (stamp_ns > newest_ns or is_overdue):
            watch.admit(stamp_ns, now_ns)
        is_new = watch.newest_ns != newest_ns
        camera.messages += is_new
        return is_new

    def rely_on(self, camera: Camera, row: int) -> None:
        """The camera has shown this object."""
        spec = self._specs[row]
        is_bolted = spec.pose is not None and spec.entity_id in self._cell.registry.static_collision_entity_ids
        if spec.entity_id in self._cell.shapes and not is_bolted and not self._topic_of(spec):
            self._detected.add(row)
            self._limits_ns[camera] = min(self._limit_ns(row), self._limits_ns.get(camera, NEVER))

    def hear_absence(self, names: Iterable[str], said_ns: int) -> None:
        """Any of these objects that is absent was said to be so at this time."""
        for name in names:
            if name in self._tracked:
                self._said_absent_ns[self._tracked[name]] = said_ns

    def forget(self) -> None:
        """In a new epoch nothing old is fresh."""
        self._said_absent_ns = dict.fromkeys(self._said_absent_ns, -NEVER)
        self._unneeded_ns = -NEVER

    def follow(self, held: Collection[str], now_ns: int) -> None:
        """Takes the objects that modules hold, from the newest snapshot."""
        if held != self._held:
            self._held = held
            self.judge(now_ns)

    def judge(self, now_ns: int) -> None:
        if not (self._detected or self._said_absent_ns or self._standing):
            return
        self.deadline_ns = NEVER
        complaints = dict([*self._of_cameras(now_ns), *self._of_absent_objects(now_ns)])
        for subject in sorted(self._standing - complaints.keys()):
            self._reports.withdraw(_SILENT, subject)
        for subject, text in complaints.items():
            self._reports.distrust(_SILENT, subject, text)
        self._standing = set(complaints)

    def _of_cameras(self, now_ns: int) -> Complaints:
        if not any(map(self._rests_on_cameras, self._detected)):
            self._unneeded_ns = now_ns
            return
        for topic in self._topics:
            cameras = self._cameras[topic]
            if not cameras and self._is_past(self._unneeded_ns, self._longest_ns, now_ns):
                yield (
                    topic,
                    f"Nothing has come on {topic}. Start its camera, or take it out of topics. {_trigger_hint(topic)}",
                )
            latest = max(cameras, key=lambda camera: camera.watch.fresh_ns, default=None)
            for camera in cameras:
                if camera is latest or camera.is_established:
                    yield from self._of_camera(camera, now_ns)

    def _of_camera(self, camera: Camera, now_ns: int) -> Complaints:
        limit_ns = self.limit_ns(camera)
        if self._is_past(max(camera.watch.fresh_ns, self._unneeded_ns), limit_ns, now_ns):
            text = f"{camera.name} has sent no message with a new stamp for over {limit_ns / SECOND_NS:g} s."
            yield camera.name, f"{text} Check its camera. {_trigger_hint(camera.topic)}"
        elif camera.watch.delay_ns > limit_ns and any(map(self._provider.is_absent, self._detected)):
            text = f"The pictures on {camera.name} are over {limit_ns / SECOND_NS:g} s old, so a part may have come."
            yield camera.name, f"{text} Shorten the delay, or raise max_age_s."

    def _of_absent_objects(self, now_ns: int) -> Complaints:
        """TF and a pose topic cannot say that they see nothing."""
        for row, said_ns in list(self._said_absent_ns.items()):
            spec = self._specs[row]
            if not self._provider.is_absent(row):
                del self._said_absent_ns[row]
            elif not self._is_static(row) and self._is_past(said_ns, self._limit_ns(row), now_ns):
                topic = self._topic_of(spec)
                text = (
                    f"{spec.entity_id} is absent, and nothing shows that its source on {topic} would report its "
                    f"return. List {topic} under triggered_cameras, or set it absent again at least every "
                    f"{self._limit_ns(row) / SECOND_NS:g} s."
                )
                yield spec.entity_id, text

    def _rests_on_cameras(self, row: int) -> bool:
        """A held part rests on its holder. One with a region falls back on that, unless it may pass for hidden."""
        spec = self._specs[row]
        if self._provider.is_absent(row):
            return True
        return spec.entity_id not in self._held and (not spec.region or bool(spec.rests_on))

    def _is_past(self, since_ns: int, limit_ns: int, now_ns: int) -> bool:
        """If not, the time when it will be becomes a deadline."""
        if limit_ns == NEVER:
            return False
        if now_ns - since_ns > limit_ns:
            return True
        self.deadline_ns = min(self.deadline_ns, since_ns + limit_ns + 1)
        return False

    def _limit_ns(self, row: int) -> int:
        return max(to_ns(self._specs[row].max_age_s), SHORTEST_SILENCE_NS)

    def _topic_of(self, spec: SceneObject) -> str | None:
        return self._cell.topics.tf if spec.frame else spec.pose_topic


def _trigger_hint(topic: str) -> str:
    return f"If it reports only when triggered, list {topic} under triggered_cameras."
