"""Writes a rosbag2 folder that appears whole or not at all."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer

from cell_scene.errors import CellSceneError
from cell_scene.messages.definitions import typestore
from cell_scene.writing import draft_of

type Write = Callable[[int, str, str, bytes], None]
"""Takes the log time, the topic, its type and the serialised message."""

_UNSET = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST, 1, QosReliability.RELIABLE, QosDurability.TRANSIENT_LOCAL,
    _UNSET, _UNSET, QosLiveliness.AUTOMATIC, _UNSET, False,
)  # fmt: skip


@contextmanager
def new_bag(path: Path, latched: Collection[str] = ()) -> Iterator[Write]:
    """An MCAP bag in the format of Jazzy, with the definitions inside."""
    _refuse_to_overwrite(path)
    if not path.parent.is_dir():
        raise CellSceneError(f"There is no folder {path.parent} to write {path.name} in.")
    connections: dict[str, Connection] = {}

    def write(time_ns: int, topic: str, type_name: str, raw: bytes) -> None:
        if topic not in connections:
            offered = [_LATCHED] if topic in latched else []
            connections[topic] = writer.add_connection(
                topic, type_name, typestore=typestore(), offered_qos_profiles=offered
            )
        writer.write(connections[topic], time_ns, raw)

    with draft_of(path) as draft:
        with Writer(draft, version=9, storage_plugin=StoragePlugin.MCAP) as writer:
            yield write
        _refuse_to_overwrite(path)


def _refuse_to_overwrite(path: Path) -> None:
    if path.exists(follow_symlinks=False):
        raise CellSceneError(f"{path} exists already. Remove it, or name another folder.")
