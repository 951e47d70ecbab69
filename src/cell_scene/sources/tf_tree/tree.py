"""A TF tree that gives tf2's answers, from serialised messages.

Unlike tf2 it never answers with a bad quaternion or an infinity, and one far-future stamp does not block a frame.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from cell_scene.errors import did_you_mean
from cell_scene.geometry.poses import IDENTITY, Floats, invert, pose_from_xyz_xyzw
from cell_scene.messages.cdr import Malformed
from cell_scene.messages.pose_rows import Row, is_valid
from cell_scene.messages.tf import CACHED_TRANSFORMS, MAX_FRAMES, Slot, TfLayout, TfLayouts
from cell_scene.sources.reports import shortened
from cell_scene.sources.stamps import StampWatch, Timebase
from cell_scene.sources.tf_tree.tracks import Track, TrackSlots, TransformUnavailable
from cell_scene.timing import SECOND_NS

HISTORY_NS = 10 * SECOND_NS
_FEW_FRAMES = 1000


@dataclass(slots=True)
class _Binding:
    """Where a layout's transforms go. It holds while each of the ``shared`` parts has one stamp."""

    parts: list[tuple[Track, TrackSlots]]
    shared: list[TrackSlots]


class TfTree:
    """Edges go by their child frame. ``shape`` changes whenever a chain may have, or a static transform."""

    def __init__(self, timebase: Timebase, history_ns: int = HISTORY_NS, ros1: bool = False, topic: str = "") -> None:
        self._timebase = timebase
        self._history_ns = history_ns
        self._layouts = TfLayouts(ros1)
        self._topic = topic
        self.static: dict[str, tuple[str, Row]] = {}
        self.tracks: dict[str, Track] = {}
        self._bound: dict[TfLayout, _Binding] = {}
        self.shape = self._swept_ns = self._bound_transforms = 0
        self.news: set[Track] = set()
        """The tracks that something relies on, and that have had a message. Whoever follows them empties it."""

    def add_static(self, raw: bytes, now_ns: int) -> None:
        for layout, piece in self._layouts.read(raw):
            self._admit_frames(layout, now_ns)
            for slot in layout.slots:
                self._set_static(slot.child, (slot.parent, layout.row(piece, slot)))

    def add_moving(self, raw: bytes, now_ns: int) -> None:
        for layout, piece in self._layouts.read(raw):
            binding = self._bound.get(layout) or self._bind(layout, piece, now_ns)
            for part in binding.shared:
                if not part.shares_a_stamp(piece):
                    binding = self._bind(layout, piece, now_ns)
                    break
            for track, part in binding.parts:
                if track.add(part, piece, now_ns, self._history_ns):
                    self.shape += 1
                if track.watch.allowed_lag_ns is not None:
                    self.news.add(track)

    def forget_moving(self) -> None:
        self.tracks = {}
        self._bound = {}
        self.shape += 1

    def frames(self) -> set[str]:
        children = [*self.static, *self.tracks]
        return {*children, *filter(None, map(self.parent_of, children))}

    def parent_of(self, frame: str) -> str | None:
        if frame in self.tracks:
            return self.tracks[frame].parents[frame]
        return self.static[frame][0] if frame in self.static else None

    def ancestors(self, frame: str) -> list[str]:
        """From the frame up to its root, by the newest parents."""
        return _ancestors(frame, self.parent_of)

    def chain(self, target: str, source: str) -> tuple[list[str], list[str]]:
        """By the newest parents: the edges from each of the two frames up to where they meet."""
        return self._chain(target, source, self.parent_of)

    def lookup(self, target: str, source: str, time_ns: int | None = None) -> Floats:
        """``target_from_source`` at that time, or at the latest that all edges between them cover."""
        at_ns = self.latest_common_ns(target, source) if time_ns is None else time_ns
        rows: dict[str, Row] = {}
        failures: list[TransformUnavailable] = []

        def parent_then(frame: str) -> str | None:
            try:
                parent, rows[frame] = self._edge_at(frame, at_ns)
            except TransformUnavailable as failure:  # It matters only if it lies below where the two paths meet.
                failures.append(failure)
                return None
            return parent

        try:
            down, up = self._chain(target, source, lambda frame: self.parent_of(frame) and parent_then(frame))
        except TransformUnavailable as unconnected:
            raise (failures[0] if failures else unconnected) from None
        if not down and not up:
            return IDENTITY
        poses = pose_from_xyz_xyzw([rows[frame] for frame in [*down, *reversed(up)]])
        if down:
            poses[: len(down)] = invert(poses[: len(down)])
        return np.asarray(reduce(np.matmul, poses))

    def latest_common_ns(self, target: str, source: str) -> int:
        """Zero if all edges are static."""
        down, up = self.chain(target, source)
        moving = (frame for frame in down + up if frame in self.tracks)
        return min((self.tracks[frame].newest_valid_ns(frame) for frame in moving), default=0)

    def explain(self, *frames: str) -> str:
        """Why these frames are not connected, with near matches. It is slow."""
        known = self.frames()
        for frame in frames:
            if frame not in known:
                return f"TF has no frame {frame!r}.{did_you_mean(frame, sorted(known))}"
        roots = [f"{frame!r} hangs under {self.ancestors(frame)[-1]!r}" for frame in frames]
        return f"In TF, {' but '.join(roots)}. Publish the transform between them, or change world_frame."

    def _set_static(self, child: str, edge: tuple[str, Row]) -> None:
        if child in self.tracks:
            self._split(self.tracks[child])
            del self.tracks[child]
        if edge != self.static.get(child):
            self.static[child] = edge
            self.shape += 1

    def _edge_at(self, frame: str, time_ns: int) -> tuple[str, Row]:
        if frame in self.tracks:
            return self.tracks[frame].edge_at(frame, time_ns)
        if not is_valid(self.static[frame][1]):
            raise TransformUnavailable(f"the static transform of frame {frame!r} is not valid")
        return self.static[frame]

    def _chain(self, target: str, source: str, parent_of: Callable[[str], str | None]) -> tuple[list[str], list[str]]:
        down = _ancestors(target, parent_of)
        up = _ancestors(source, parent_of)
        if down[-1] != up[-1]:
            raise TransformUnavailable(f"TF does not connect frame {source!r} to {target!r}")
        while down and up and down[-1] == up[-1]:
            del down[-1], up[-1]
        return down, up

    def _admit_frames(self, layout: TfLayout, now_ns: int) -> None:
        new = {slot.child for slot in layout.slots if slot.child not in self.tracks and slot.child not in self.static}
        if len(self.tracks) + len(self.static) + len(new) > MAX_FRAMES:
            raise Malformed(f"it takes the tree past its limit of {MAX_FRAMES} frames")
        for slot in layout.unnamed[:1]:
            text = f"A transform from {shortened(slot.parent)!r} to {shortened(slot.child)!r} was dropped."
            self._timebase.reports.notice("SCENE_TF_INVALID", "", f"{text} Give it two different frames.", now_ns)

    def _bind(self, layout: TfLayout, raw: bytes, now_ns: int) -> _Binding:
        """Sorts a layout's transforms into tracks, and splits each track whose edges have parted ways."""
        self._drop_silent_tracks(now_ns)
        self._admit_frames(layout, now_ns)
        new: defaultdict[bytes, dict[str, str]] = defaultdict(dict)
        for slot in {slot.child: slot for slot in reversed(layout.slots) if slot.child not in self.tracks}.values():
            new[raw[slot.stamp_at : slot.stamp_at + 8]][slot.child] = slot.parent
            self.static.pop(slot.child, None)
        for parents in new.values():
            in_order = dict(reversed(parents.items()))
            watch = StampWatch("", self._timebase, topic=self._topic)
            self.tracks.update(dict.fromkeys(in_order, Track(in_order, watch)))
            self.shape += 1
        grouped: defaultdict[Track, list[Slot]] = defaultdict(list)
        for slot in layout.slots:
            grouped[self.tracks[slot.child]].append(slot)
        bound = []
        for track, slots in grouped.items():
            part = TrackSlots(layout, slots)
            if len(slots) == len(part.slots) == len(track.parents) and part.shares_a_stamp(raw):
                bound.append((track, part))
                continue
            if len(track.parents) > 1:
                self._split(track)
            bound += [(self.tracks[slot.child], TrackSlots(layout, [slot])) for slot in slots]
        self._bound_transforms += len(layout.slots) + 1
        if self._bound_transforms > CACHED_TRANSFORMS:
            self._bound = {}
            self._bound_transforms = 0
        self._bound[layout] = _Binding(bound, [part for _, part in bound if len(part.slots) > 1])
        return self._bound[layout]

    def _drop_silent_tracks(self, now_ns: int) -> None:
        """A tracker that names a new frame for each thing it sees would otherwise fill the tree overnight."""
        if len(self.tracks) < _FEW_FRAMES or abs(now_ns - self._swept_ns) < self._history_ns:
            return
        self._swept_ns = now_ns
        heard_by_ns = now_ns - HISTORY_NS
        self.tracks = {
            child: track
            for child, track in self.tracks.items()
            if track.watch.allowed_lag_ns is not None or track.watch.fresh_ns >= heard_by_ns
        }
        self._bound.clear()
        self.shape += 1

    def _split(self, track: Track) -> None:
        for child in track.parents:
            self.tracks[child] = track.alone(child)
            self.tracks[child].watch.allowed_lag_ns = None  # Whoever relies on it says so again.
        self._bound.clear()
        self.shape += 1


def _ancestors(frame: str, parent_of: Callable[[str], str | None]) -> list[str]:
    """From the frame up to its root. A loop ends where it closes."""
    line = {frame: None}
    while (parent := parent_of(frame)) and parent not in line:
        frame = parent
        line[parent] = None
    return list(line)
