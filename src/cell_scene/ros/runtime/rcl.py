"""The only file that touches rclpy's private parts. Look here first when a new ROS distribution breaks something.

rclpy's executor builds a wait set of all a node's entities for each message, and hands over one message at a time. We
wait on a few entities and take their messages in batches, for which rclpy has no public call.
"""

from collections.abc import Sequence
from typing import Any

from rclpy.client import Client
from rclpy.context import Context
from rclpy.event_handler import QoSSubscriptionEventType as EventType
from rclpy.guard_condition import GuardCondition
from rclpy.impl.implementation_singleton import rclpy_implementation as _rcl
from rclpy.service import Service
from rclpy.subscription import Subscription

from cell_scene.timing import to_ns

RclError: type[Exception] = _rcl.RCLError
UnknownArgumentsError: type[Exception] = _rcl.UnknownROSArgsError

type Entity = Subscription | GuardCondition | Client | Service


def take_messages(subscription: Subscription, most: int, *, raw: bool = False) -> list[Any]:
    """What has arrived, oldest first."""
    take = subscription.handle.take_message
    messages = []
    for _ in range(most):
        try:
            taken = take(subscription.msg_type, raw)
        except (RclError, UnicodeDecodeError):  # Not a message of its type, so as good as none.
            continue
        if taken is None:
            break
        messages.append(taken[0])
    return messages


def take_request(service: Service) -> tuple[Any, Any] | None:
    """A request, and the header that `Service.send_response` needs."""
    request, header = service.handle.service_take_request(service.srv_type.Request)
    return None if header is None else (request, header)


def send_request(client: Client, request: Any) -> int:
    """Returns the number that its response will have."""
    return int(client.handle.send_request(request))


def take_response(client: Client) -> tuple[int, Any] | None:
    header, response = client.handle.take_response(client.srv_type.Response)
    return None if header is None else (header.request_id.sequence_number, response)


class WaitSet:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._capacity = 0
        self._handle: Any = None

    def wait(self, entities: Sequence[Entity], seconds: float) -> None:
        """Returns when one of the entities has something to take, or after that time."""
        if len(entities) > self._capacity:
            most = self._capacity = len(entities)
            self._handle = _rcl.WaitSet(most, most, 0, most, most, 0, self._context.handle)
        wait_set = self._handle
        wait_set.clear_entities()
        for entity in entities:
            if isinstance(entity, Subscription):
                wait_set.add_subscription(entity.handle)
            elif isinstance(entity, GuardCondition):
                wait_set.add_guard_condition(entity.handle)
            elif isinstance(entity, Service):
                wait_set.add_service(entity.handle)
            else:
                wait_set.add_client(entity.handle)
        wait_set.wait(to_ns(max(seconds, 0.0)))


class SubscriptionEvents:
    """Counts that are read in step with the messages. rclpy's callbacks for them would come at some later time."""

    def __init__(self, subscription: Subscription) -> None:
        self._matched = _rcl.EventHandle(subscription.handle, EventType.RCL_SUBSCRIPTION_MATCHED)
        self._lost = _rcl.EventHandle(subscription.handle, EventType.RCL_SUBSCRIPTION_MESSAGE_LOST)
        self._refused = _rcl.EventHandle(subscription.handle, EventType.RCL_SUBSCRIPTION_REQUESTED_INCOMPATIBLE_QOS)

    def departed_publishers(self) -> int:
        matched = self._matched.take_event()
        return int(matched.total_count - matched.current_count)

    def lost_messages(self) -> int:
        return int(self._lost.take_event().total_count)

    def incompatible_publishers(self) -> int:
        return int(self._refused.take_event().total_count)

    def close(self) -> None:
        for event in (self._matched, self._lost, self._refused):
            event.destroy_when_not_in_use()
