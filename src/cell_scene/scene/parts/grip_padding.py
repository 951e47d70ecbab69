"""A part is really taken, or let go, at some moment of the run. It is padded for all that the hand moves meanwhile."""

from dataclasses import dataclass, field

from cell_scene.geometry.poses import Floats, displacement_bound, invert
from cell_scene.model.cell import Capability, Instance
from cell_scene.scene.objects.tracker import ObjectTracker
from cell_scene.scene.parts.attachments import Attachments, Release
from cell_scene.scene.parts.reach import UNMOVED_M, Reach


@dataclass
class _Run:
    """``anchors``: for each object at stake, the link that moves it, and where that stood at the last step."""

    instance: Instance
    capability: Capability
    anchors: dict[str, tuple[str, Floats]] = field(default_factory=dict)


class GripSlipPadding:
    def __init__(self, objects: ObjectTracker, attachments: Attachments, reach: Reach) -> None:
        self._objects = objects
        self._attachments = attachments
        self._reach = reach
        self.runs: dict[str, _Run] = {}
        self.began: dict[str, Release] = {}
        """Each part that is being let go, as it was when that began."""

    def begin(self, instance: Instance, capability: Capability, releases: list[str], now_ns: int) -> None:
        run = self.runs[instance.name] = _Run(instance, capability)
        for name in releases:
            if (link := self._attachments.by_object[name].link) in instance.links:
                self._anchor(run, name, link)
                slip_m = float(self._objects.padding.slip_m[self._objects.index[name]])
                self.began[name] = Release(self._attachments.object_pose(name, now_ns)[0], slip_m)
        self._follow(run, now_ns)

    def end(self, instance: str, now_ns: int, *, has_finished: bool) -> None:
        if run := self.runs.pop(instance, None):
            self._follow(run, now_ns)
            for name in () if has_finished else run.capability.releases:
                self.began.pop(name, None)

    def follow(self, now_ns: int) -> None:
        for run in self.runs.values():
            self._follow(run, now_ns)

    def _follow(self, run: _Run, now_ns: int) -> None:
        for name, (link, before) in list(run.anchors.items()):
            after, exact = self._attachments.link_pose(link)
            pose = self._attachments.object_pose(name, now_ns)[0]
            row = self._objects.index[name]
            step = before @ invert(after) if self._objects.held[row] else after @ invert(before)
            moved_m = float(displacement_bound(pose, step @ pose, self._objects.radius_m[row]))
            if exact and moved_m > UNMOVED_M:  # In steps, so that noise does not add up.
                self._objects.set_slip(row, self._objects.padding.slip_m[row] + moved_m)
                run.anchors[name] = link, after
        if not run.anchors and run.capability.attaches:
            grip = self._reach.grip(run.instance, run.capability)
            free = [name for name in run.capability.attaches if name not in self._attachments.by_object]
            for name in self._reach.at_hand(grip, free, now_ns):
                self._anchor(run, name, grip.link)

    def _anchor(self, run: _Run, name: str, link: str) -> None:
        pose, exact = self._attachments.link_pose(link)
        if exact:
            run.anchors[name] = link, pose
