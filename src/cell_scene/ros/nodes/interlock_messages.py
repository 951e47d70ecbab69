"""Claims and decisions as ROS messages, and back. Their fields have the same names."""

from dataclasses import fields
from typing import Any

from cell_scene_ros import msg

from cell_scene.interlock.messages import Claim, Decision, Grant, Wait


def claim_message(claim: Claim) -> Any:
    return msg.Claim(**vars(claim) | {"state": str(claim.state)})


def claim_of(message: Any) -> Claim:
    lists: dict[str, Any] = {"position": tuple(message.position), "path": tuple(message.path)}
    return Claim(**_values(Claim, message) | lists)


def decision_message(decision: Decision) -> Any:
    grants = [msg.Grant(**vars(grant)) for grant in decision.grants]
    waits = [msg.Wait(**vars(wait)) for wait in decision.waits]
    return msg.Decision(**vars(decision) | {"grants": grants, "waits": waits})


def decision_of(message: Any) -> Decision:
    lists: dict[str, Any] = {
        "yes": tuple(message.yes),
        "moving": tuple(message.moving),
        "grants": tuple(Grant(**_values(Grant, grant)) for grant in message.grants),
        "waits": tuple(Wait(**_values(Wait, wait)) for wait in message.waits),
    }
    return Decision(**_values(Decision, message) | lists)


def _values(kind: type[Claim | Decision | Grant | Wait], message: Any) -> dict[str, Any]:
    return {field.name: getattr(message, field.name) for field in fields(kind)}
