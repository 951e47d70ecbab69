"""Tool changers. A tool's links are in the world while a changer holds the object that stands for it in its dock."""

from collections.abc import Iterator

from cell_scene.geometry.poses import displacement_bound, invert
from cell_scene.model.cell import Cell
from cell_scene.scene.objects import doubts
from cell_scene.scene.objects.tracker import ObjectTracker
from cell_scene.scene.parts.attachments import Attachments
from cell_scene.scene.parts.gripping import Gripping
from cell_scene.scene.parts.reach import REACH_M
from cell_scene.scene.snapshot import Reason


class Tools:
    """``absent``: the entities that are in no world now. Of each tool, that is its links or the object in its dock."""

    def __init__(self, cell: Cell, objects: ObjectTracker, attachments: Attachments, gripping: Gripping) -> None:
        self._cell = cell
        self._objects = objects
        self._attachments = attachments
        self._gripping = gripping
        self._stand_ins = {spec.tool: name for name, spec in cell.objects.items() if spec.tool is not None}
        self._coupled: set[str] = set()
        self._misaligned: dict[str, Reason] = {}
        self.absent = self._absent()

    def is_docked(self, instance: str) -> bool:
        return instance in self._stand_ins and self._stand_ins[instance] not in self._attachments.by_object

    def follow(self, now_ns: int) -> None:
        for tool, name in self._stand_ins.items():
            if self.is_docked(tool):
                self._dock(tool, now_ns)
            elif tool not in self._coupled or tool in self._misaligned:
                self._couple(tool, name, now_ns)

    def reasons(self) -> Iterator[Reason]:
        return iter(self._misaligned.values())

    def _dock(self, tool: str, now_ns: int) -> None:
        """A tool in its dock holds nothing that we follow, so a part that it had is lost."""
        for part in self._attachments.held_by(tool):
            self._attachments.let_go(part, list(self._cell.instances[tool].links), now_ns, sure=False)
            self._gripping.give_up(tool, part, now_ns)
        self._gripping.hands.settle(tool)
        self._misaligned.pop(tool, None)
        if tool in self._coupled:
            self._coupled.remove(tool)
            self.absent = self._absent()

    def _couple(self, tool: str, name: str, now_ns: int) -> None:
        """A changer pulls a tool that is nearly in line to where it is mounted."""
        attachments = self._attachments
        link = attachments.by_object[name].link
        mounted = attachments.link_pose(self._cell.instances[tool].root_link)[0]
        row = self._objects.index[name]
        off_m = float(
            displacement_bound(mounted, attachments.object_pose(name, now_ns)[0], self._objects.radius_m[row])
        )
        if off_m <= REACH_M + self._objects.errors_m()[row]:
            attachments.attach(name, link, invert(attachments.link_pose(link)[0]) @ mounted)
            self._misaligned.pop(tool, None)
        else:
            self._misaligned.setdefault(tool, doubts.tool_misaligned(tool, off_m))
        if tool not in self._coupled:
            self._coupled.add(tool)
            self.absent = self._absent()

    def _absent(self) -> frozenset[str]:
        docked = (link for tool in self._stand_ins.keys() - self._coupled for link in self._cell.instances[tool].links)
        return frozenset([*docked, *(self._stand_ins[tool] for tool in self._coupled)])
