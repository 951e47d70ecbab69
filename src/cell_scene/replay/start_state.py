"""The state in which a bag that starts in mid-shift finds the cell. No input topic repeats it."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import chain

import numpy as np

from cell_scene.errors import CellSceneError
from cell_scene.messages.cdr import Malformed
from cell_scene.messages.snapshot import SnapshotCodec, SnapshotMessage
from cell_scene.model.cell import Capability, Cell, Instance
from cell_scene.replay.bags.storage import Message
from cell_scene.replay.options import ReplayOptions
from cell_scene.scene.joints.module import NotConfirmable
from cell_scene.scene.snapshot import Reason
from cell_scene.sources.feed import SceneFeed
from cell_scene.timing import SECOND_NS

_SOON_NS = SECOND_NS // 10  # By then the robot's joints have been heard, and a grip can tell where the hand is.
_LATEST_NS = 2 * SECOND_NS  # A snapshot that comes later would undo what the inputs have said since.


class StartState:
    """It comes from the bag's first snapshot, if that is from a provider in mid-run, and then from the options.

    Attributes:
        after_ns: How long after the bag's beginning it is to be applied.
    """

    def __init__(
        self,
        cell: Cell,
        options: ReplayOptions,
        snapshots: Iterable[list[Message]],
        start_ns: int,
        problems: list[Reason],
    ) -> None:
        self._cell = cell
        self._options = options
        self._problems = problems
        self._recorded: tuple[bytes, SnapshotMessage] | None = None
        self.after_ns = _SOON_NS
        self._read(snapshots, start_ns)

    @property
    def is_needed(self) -> bool:
        return bool(self._recorded or self._options.assumed or self._options.absent)

    def apply(self, feed: SceneFeed, now_ns: int) -> None:
        """Raises CommandRefused if an option names what the cell lacks."""
        if self._recorded is not None:
            self._resume(feed, *self._recorded, now_ns)
        for name in self._options.absent:
            feed.set_presence(name, False, now_ns)
        for instance, capability in self._options.assumed:
            if misfit := self._assume(feed, instance, capability, now_ns):
                text = f"--assume {instance}.{capability} {misfit}"
                self._problems.append(Reason("SCENE_START_STATE", instance, text))

    def _assume(self, feed: SceneFeed, instance: str, capability: str, now_ns: int) -> str:
        """Returns why it had no effect, or not all of it."""
        try:
            feed.assume_completed(instance, capability, now_ns)
        except NotConfirmable as refusal:
            return f"does not fit the bag's first reports: {refusal}"
        if feed.provider.capability(instance, capability).attaches and not feed.provider.held_by(instance):
            return (
                f"took nothing, since the bag shows no single part at {instance} by then. "
                "Record scene/snapshot too, or give a --start after the part is put down."
            )
        return ""

    def _read(self, snapshots: Iterable[list[Message]], start_ns: int) -> None:
        for log_ns, _, raw in chain.from_iterable(snapshots):
            if log_ns - start_ns > (self.after_ns if self._recorded else _LATEST_NS):
                return
            with suppress(Malformed):  # The comparison reports it.
                message = SnapshotCodec(self._cell).read(raw)
                if not message.version:  # The provider has just started, and knows no more than the inputs say.
                    self._recorded = None
                    return
                self._recorded = raw, message
                self.after_ns = max(self.after_ns, log_ns - start_ns)

    def _resume(self, feed: SceneFeed, raw: bytes, recorded: SnapshotMessage, now_ns: int) -> None:
        feed.recover(raw, now_ns)
        in_doubt = {reason.subject for reason in recorded.reasons}
        for name, instance in self._cell.instances.items():
            if name in in_doubt or name not in recorded.modules or recorded.modules[name].running:
                continue
            for capability in instance.capabilities.values():
                if _has_left(instance, capability, recorded):
                    with suppress(CellSceneError):  # Its reports have moved on since, and say more.
                        feed.assume_completed(name, capability.name, now_ns)
        text = f"The bag begins in mid-run, so its starting state is that of recorded snapshot {recorded.version}."
        self._problems.append(Reason("SCENE_START_STATE", "", text))


def _has_left(instance: Instance, capability: Capability, recorded: SnapshotMessage) -> bool:
    """Whether the snapshot has the module as this capability leaves it."""
    for joint, target in capability.targets.items():
        if joint not in recorded.joint_names:
            return False
        low, high = recorded.joint_ranges[recorded.joint_names.index(joint)]
        lowest, highest = capability.settles_within.get(joint, (target, target))
        if not np.allclose([min(low, lowest), max(high, highest)], [lowest, highest], rtol=0, atol=1e-9):
            return False
    held = {name for name, grip in recorded.attachments.items() if grip.link in instance.links}
    if capability.attaches:
        return any(recorded.attachments[name].link == capability.attach_link for name in held & {*capability.attaches})
    if capability.releases:
        return held.isdisjoint(capability.releases)
    return bool(capability.targets)
