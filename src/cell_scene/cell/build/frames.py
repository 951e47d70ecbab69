"""Works out the frames that a cell file names."""

from collections.abc import Mapping
from types import MappingProxyType

from cell_scene.cell.build.placed import Placements
from cell_scene.cell.files.cell_file import CellFile
from cell_scene.geometry.kinematics import Kinematics
from cell_scene.geometry.poses import IDENTITY, Floats, frozen
from cell_scene.model.findings import Findings, Place
from cell_scene.model.plan import Frame

_INVALID = "SCENE_FRAME_INVALID"


class FrameTable:
    """Every name that can stand for a frame. ``named`` are those of the file's `frames` that are sound."""

    def __init__(self, file: CellFile, placements: Placements, findings: Findings) -> None:
        self._file = file
        self._placements = placements
        self._findings = findings
        self._known = {file.world_frame: Frame(file.world_frame)}
        for name, placement in placements.placed.items():
            root = placement.id_of(placement.fragment.root)
            for local, pose in placement.module.frames.items():
                self._known[f"{name}.{local}"] = Frame(f"{name}.{local}", root, pose)
            for local in placement.fragment.links:
                self._known.setdefault(f"{name}.{local}", Frame(f"{name}.{local}", placement.id_of(local)))
        for name in file.frames.keys() & self._known.keys():
            cause = f"{name!r} is already the name of the world, or of a module's link or frame."
            findings.add(_INVALID, file.place("frames", name), cause, "Give this frame another name.")
        for name in file.frames:
            self._resolve(name)
        self.named: Mapping[str, Frame] = MappingProxyType(
            {name: self._known[name] for name in file.frames if name in self._known}
        )

    def __contains__(self, name: str) -> bool:
        return name in self._known or name in self._file.frames

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._file.frames, *self._known]))

    def find(self, name: str | None, place: Place) -> Frame | None:
        """The world for None. None once there is a finding that says why there is no such frame."""
        name = self._file.world_frame if name is None else name
        if name not in self and self._placements.is_whole and not self._file.lost("frames"):
            self._findings.unknown(_INVALID, place, "There is no frame", name, self.names)
        return self._known.get(name)

    def add(self, name: str, parent: Frame, parent_from_frame: Floats, place: Place) -> None:
        if name in self._known:
            cause = f"{name!r} is the name of two frames."
            self._findings.add(_INVALID, place, cause, "Give the one under `frames` another name.")
        self._known[name] = Frame(name, parent.link, frozen(parent.link_from_frame @ parent_from_frame), parent)

    def initial_poses(self, kinematics: Kinematics, positions: Floats) -> dict[str, Floats]:
        """Of the named frames, in the world, with the joints at these positions (J,)."""
        links = kinematics.forward(positions) if self.named else None
        poses = {}
        for name, frame in self.named.items():
            world_from_link = (
                IDENTITY if links is None or frame.link is None else links[kinematics.link_row[frame.link]]
            )
            poses[name] = frozen(world_from_link @ frame.link_from_frame)
        return poses

    def _resolve(self, name: str) -> None:
        """With the frames that it stands on."""
        entries = self._file.frames
        waiting: dict[str, None] = {}
        above: str | None = name
        while above is not None and above in entries and above not in self._known:
            if above in waiting:
                first = min(
                    list(waiting)[list(waiting).index(above) :]
                )  # The same from wherever the circle is entered.
                cause = f"The parents of {first!r} lead back to it."
                self._findings.add(
                    _INVALID, entries[first].place("parent"), cause, "Give one of them another `parent`."
                )
                return
            waiting[above] = None
            above = entries[above].parent
        for each in reversed(waiting):
            entry = entries[each]
            if (parent := self.find(entry.parent, entry.place("parent"))) is None:
                return
            self.add(each, parent, entry.matrix(), entry.place())
