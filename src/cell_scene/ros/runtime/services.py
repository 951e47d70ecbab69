"""Services that a worker loop answers, and the one way in which they refuse."""

from collections.abc import Callable, Iterable
from typing import Any

from cell_scene_ros.msg import Failure

from cell_scene.errors import CellSceneError, near_matches
from cell_scene.model.cell import Cell
from cell_scene.registry import SceneEntityRef
from cell_scene.ros.runtime import rcl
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


class Requests:
    """A service whose requests are taken on demand, and may be answered later."""

    def __init__(self, entities: Entities, name: str, service_type: Any) -> None:
        self._node = entities.node
        self.entity = self._node.create_service(
            service_type, name, lambda *_: None, qos_profile=reliable(MAX_WAITING_REQUESTS), callback_group=LEFT_ALONE
        )
        entities.callback(self._node.destroy_service, self.entity)

    def take(self) -> tuple[Any, Any] | None:
        """The next request, and the header by which to answer it."""
        try:
            return rcl.take_request(self.entity)
        except (rcl.RclError, UnicodeDecodeError) as error:
            self._note_unanswered(error)
            return None

    def answer(self, header: Any, /, **fields: Any) -> None:
        try:
            self.entity.send_response(self.entity.srv_type.Response(**fields), header)
        except rcl.RclError as error:  # The client has gone.
            self._note_unanswered(error)

    def _note_unanswered(self, error: Exception) -> None:
        self._node.get_logger().warning(f"A request to {self.entity.srv_name} went unanswered: {error}")


class Calls:
    """A service client whose responses are taken on demand. Each goes to the function that came with its request."""

    def __init__(self, entities: Entities, name: str, service_type: Any) -> None:
        self.entity = entities.node.create_client(service_type, name, callback_group=LEFT_ALONE)
        entities.callback(entities.node.destroy_client, self.entity)
        self._waiting: dict[int, Callable[[Any], object]] = {}

    @property
    def is_ready(self) -> bool:
        return bool(self.entity.service_is_ready())

    def send(self, on_response: Callable[[Any], object], /, **fields: Any) -> None:
        self._waiting[rcl.send_request(self.entity, self.entity.srv_type.Request(**fields))] = on_response
        if len(self._waiting) > MAX_WAITING_REQUESTS:
            del self._waiting[next(iter(self._waiting))]

    def take_responses(self) -> None:
        while (taken := rcl.take_response(self.entity)) is not None:
            number, response = taken
            if (on_response := self._waiting.pop(number, None)) is not None:
                on_response(response)


class Service(Requests):
    """``handler`` turns a request into the fields of a successful response, or raises a CellSceneError."""

    def __init__(self, entities: Entities, name: str, service_type: Any, handler: Callable[[Any], Fields]) -> None:
        super().__init__(entities, name, service_type)
        self._handler = handler

    def answer_one(self) -> None:
        if (taken := self.take()) is not None:
            request, header = taken
            self.answer(header, **self._fields(request))

    def _fields(self, request: Any) -> Fields:
        try:
            return {"success": True} | self._handler(request)
        except Refusal as refusal:
            return {"failure": refusal.failure}
        except CellSceneError as error:
            return {"failure": Failure(code="SCENE_REQUEST_REFUSED", message=str(error))}
