"""The collision world as RViz markers, in namespaces that set sweeps and doubtful bodies apart."""

from collections.abc import Callable, Iterator
from typing import Any

from geometry_msgs.msg import Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Shape, Sphere
from cell_scene.messages.geometry import point_messages, pose_message
from cell_scene.ros.runtime.worker_loop import Entities, Wait
from cell_scene.ros.topics import Topic, reliable
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.world.world import Body, world_of

MARKERS = Topic("scene/markers", MarkerArray, reliable(1))

_PERIOD_S = 0.2
_COLOURS = {
    "exact": (0.6, 0.65, 0.7, 1.0),
    "sweep": (1.0, 0.65, 0.0, 0.5),
    "stale": (0.9, 0.1, 0.1, 0.6),
    "region": (0.6, 0.3, 0.9, 0.3),
}


class MarkerPublisher:
    """Works only while somebody looks, since rclpy is slow at nested messages. RViz draws the robots itself."""

    def __init__(self, entities: Entities, latest: Callable[[], CellSnapshot | None]) -> None:
        self._publisher = entities.publisher(MARKERS)
        self._latest = latest
        self._drawn: dict[str, tuple[Body, list[Any]]] = {}
        self._shown: tuple[object, int] = None, 0

    def step(self) -> Wait:
        snapshot = self._latest()
        watchers = self._publisher.get_subscription_count()
        if snapshot is not None and watchers and (snapshot, watchers) != self._shown:
            self._publisher.publish(MarkerArray(markers=[Marker(action=Marker.DELETEALL), *self._markers(snapshot)]))
        self._shown = snapshot, watchers
        return _PERIOD_S, ()

    def _markers(self, snapshot: CellSnapshot) -> Iterator[Any]:
        cell = snapshot.cell
        robot_links = {link for each in cell.instances.values() if each.kind == "robot" for link in each.links}
        header = Header(frame_id=cell.world_frame)
        number = 0
        for entity_id, body in world_of(snapshot).bodies.items():
            if entity_id in robot_links:
                continue
            if entity_id not in self._drawn or self._drawn[entity_id][0].key != body.key:
                self._drawn[entity_id] = body, [_marker(shape) for shape in body.shapes]
            kind = body.kind.name.lower()
            colour = ColorRGBA(**dict(zip("rgba", _COLOURS[kind], strict=True)))
            for shape, marker in zip(body.shapes, self._drawn[entity_id][1], strict=True):
                number += 1
                marker.header = header
                marker.ns = kind
                marker.id = number
                marker.text = entity_id
                marker.color = colour
                marker.pose = pose_message(body.pose @ shape.body_from_shape)
                yield marker


def _marker(shape: Shape) -> Any:
    match shape:
        case Box():
            return _scaled(Marker.CUBE, *shape.size_m)
        case Cylinder():
            return _scaled(Marker.CYLINDER, 2 * shape.radius_m, 2 * shape.radius_m, shape.length_m)
        case Sphere():
            return _scaled(Marker.SPHERE, *[2 * shape.radius_m] * 3)
        case Mesh():
            marker = _scaled(Marker.TRIANGLE_LIST, 1, 1, 1)
            vertices = point_messages(shape.vertices_m)
            marker.points = [vertices[index] for index in shape.faces.ravel().tolist()]
            return marker
    raise TypeError(f"no marker for {type(shape).__name__}")


def _scaled(marker_type: int, x: float, y: float, z: float) -> Any:
    return Marker(type=marker_type, scale=Vector3(x=float(x), y=float(y), z=float(z)))
