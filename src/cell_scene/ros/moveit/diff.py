"""The one diff that takes MoveIt from what it holds to what is wanted, and touches nothing else.

It names no joint: values in a diff are overwritten by the state monitor, and an unknown name kills move_group.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from moveit_msgs import msg
from std_msgs.msg import Header

from cell_scene.geometry.poses import invert
from cell_scene.planners.world import Pairs
from cell_scene.ros.conversions import pose_message
from cell_scene.ros.moveit.items import HeldScene, Item
from cell_scene.ros.moveit.wanted import WantedScene


def scene_diff(objects: list[Any], attached: list[Any] | None = None, matrix: Any = None) -> Any:
    """Without both flags, a PlanningScene message replaces the whole scene."""
    return msg.PlanningScene(
        is_diff=True,
        robot_state=msg.RobotState(is_diff=True, attached_collision_objects=attached or []),
        world=msg.PlanningSceneWorld(collision_objects=objects),
        allowed_collision_matrix=matrix or msg.AllowedCollisionMatrix(),
    )


def removal(name: str) -> Any:
    return msg.CollisionObject(id=name, operation=msg.CollisionObject.REMOVE)


def difference(held: HeldScene, wanted: WantedScene, is_ours: Callable[[str], bool], our_pairs: Pairs) -> Any | None:
    """None if MoveIt holds all that is wanted. Only names and pairs that are ours are ever taken away."""
    in_world = {name: item for name, item in wanted.items.items() if item.link is None}
    on_robot = {name: item for name, item in wanted.items.items() if item.link is not None}
    changed = {name: item for name, item in on_robot.items() if not item.matches(held.attached.get(name))}
    # MoveIt handles the robot first. Detaching drops a body into the world, and attaching takes it from there.
    dropped = [name for name in held.attached if is_ours(name) and name not in on_robot]
    attached = [msg.AttachedCollisionObject(object=removal(name)) for name in dropped]
    attached += [_attachment(name, item) for name, item in changed.items()]
    unwanted = {*filter(is_ours, held.objects), *dropped} - in_world.keys() - changed.keys()
    objects = [removal(name) for name in sorted(unwanted)]
    for name, item in in_world.items():
        if not item.matches(found := held.objects.get(name)):
            objects.append(_move(name, found, item, held.frame) or item.addition(name, held.frame))
    withdrawn = {pair for pair in our_pairs if not pair & held.allowed_by_default}
    allowed = (held.allowed - withdrawn) | wanted.allowed
    matrix = None if allowed == held.allowed else _merged_matrix(held, allowed)
    return scene_diff(objects, attached, matrix) if objects or attached or matrix else None


def _attachment(name: str, item: Item) -> Any:
    return msg.AttachedCollisionObject(
        link_name=item.link, object=item.addition(name, ""), touch_links=sorted(item.touch_links)
    )


def _move(name: str, found: Item | None, item: Item, frame: str) -> Any | None:
    """A MOVE, if that is enough. It sets the frame that MoveIt gave the object, which need not be the one we sent."""
    if found is None or found.geometry.sizes != item.geometry.sizes:
        return None
    pose = item.shape_poses[0] @ invert(found.geometry.object_from_shapes[0])
    if not item.matches(replace(found, pose=pose)):
        return None
    move = msg.CollisionObject.MOVE
    return msg.CollisionObject(id=name, header=Header(frame_id=frame), pose=pose_message(pose), operation=move)


def _merged_matrix(held: HeldScene, allowed: Pairs) -> Any:
    """Any matrix in a diff replaces MoveIt's, so it repeats what others have put there, their defaults included."""
    old = held.matrix
    new = {name for pair in allowed for name in pair} - set(old.entry_names)
    allowed |= {frozenset((first, second)) for first in new for second in held.allowed_by_default}
    names = sorted({*old.entry_names, *new})
    rows = [[frozenset((first, second)) in allowed for second in names] for first in names]
    return msg.AllowedCollisionMatrix(
        entry_names=names,
        entry_values=[msg.AllowedCollisionEntry(enabled=row) for row in rows],
        default_entry_names=old.default_entry_names,
        default_entry_values=old.default_entry_values,
    )
