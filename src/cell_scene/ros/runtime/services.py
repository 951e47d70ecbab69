"""Services that a pump answers, and the one way in which they refuse."""

from collections.abc import Callable, Iterable
from typing import Any

from cell_scene_ros.msg import Failure
from rclpy.impl.implementation_singleton import rclpy_implementation as rcl

from cell_scene.errors import CellSceneError, near_matches
from cell_scene.model.cell import Cell
from cell_scene.registry import SceneEntityRef
from cell_scene.ros.runtime.worker_loop import LEFT_ALONE, Entities
from cell_scene.ros.topics import reliable

type Fields = dict[str, Any]

MAX_WAITING_REQUESTS = 100


class Refusal(CellSceneError):
    """A failed request, with the code and the near matches that its response carries."""

    def __init__(self, code: str, message: str, near: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.failure = Failure(code=code, message=message, near_matches=list(near))


def unknown(what: str, name: str, known: Iterable[str]) -> Refusal:
    return Refusal(f"SCENE_UNKNOWN_{what.upper()}", f"There is no {what} {name!r}.", near_matches(name, known))


def resolve(cell: Cell, name: str) -> SceneEntityRef:
    if name not in cell.registry:
        raise unknown("entity", name, [*cell.entity_ids, *cell.registry.aliases])
    return cell.registry.resolve(name)


def require_capability(cell: Cell, instance: str, capability: str) -> None:
    if instance not in cell.instances:
        raise unknown("instance", instance, cell.instances)
    if capability not in cell.instances[instance].capabilities:
        raise unknown("capability", capability, cell.instances[instance].capabilities)


class Service:
    """``handler`` turns a request into the fields of a successful response, or raises a CellSceneError."""

    def __init__(self, entities: Entities, name: str, service_type: Any, handler: Callable[[Any], Fields]) -> None:
        self._node, self._type, self._handler = entities.node, service_type, handler
        self._service = self._node.create_service(
            service_type, name, lambda *_: None, qos_profile=reliable(MAX_WAITING_REQUESTS), callback_group=LEFT_ALONE
        )
        entities.callback(self._node.destroy_service, self._service)

    def add_to(self, wait_set: Any) -> None:
        wait_set.add_service(self._service.handle)

    def answer_one(self) -> None:
        try:
            request, header = self._service.handle.service_take_request(self._type.Request)
            if header is not None:
                self._service.send_response(self._type.Response(**self._fields(request)), header)
        except (rcl.RCLError, UnicodeDecodeError) as error:  # A client has gone, or its text is not UTF-8.
            self._node.get_logger().warning(f"A request to {self._service.srv_name} went unanswered: {error}")

    def _fields(self, request: Any) -> Fields:
        try:
            return {"success": True} | self._handler(request)
        except Refusal as refusal:
            return {"failure": refusal.failure}
        except CellSceneError as error:
            return {"failure": Failure(code="SCENE_REQUEST_REFUSED", message=str(error))}
