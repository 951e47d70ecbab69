"""The one diff that takes MoveIt from what it holds to what is wanted, and touches nothing else.

It names no joint: values in a diff are overwritten by the state monitor, and an unknown name kills move_group.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from moveit_msgs import msg
from std_msgs.msg import Header

from cell_scene.geometry.poses import invert
from cell_scene.messages.geometry import pose_message
from cell_scene.planners.moveit.items import HeldScene, Item
from cell_scene.planners.moveit.wanted import WantedScene
from cell_scene.world.world import Pairs

_LAST_ENTRY = frozenset(("~cell_scene/a", "~cell_scene/b"))
"""MoveIt's message leaves out the default of a name that sorts after all entries. This pair sorts after all names."""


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
    unchecked = unchecked_by_default(held, wanted)
    allowed = (held.allowed - withdrawn - unchecked) | wanted.allowed | {_LAST_ENTRY}
    matrix = _merged_matrix(held, allowed, unchecked) if allowed != held.allowed or unchecked else None
    return scene_diff(objects, attached, matrix) if objects or attached or matrix else None


def unchecked_by_default(held: HeldScene, wanted: WantedScene) -> Pairs:
    """Pairs of the cell's bodies that must be checked, and that a default entry lets pass through each other.

    A default, such as an SRDF's `disable_default_collisions`, holds for every pair that has no entry of its own.
    Two world objects are never checked, and two links are the SRDF's business.
    """
    names = wanted.links | wanted.items.keys()
    if not (lax := held.allowed_by_default & names):
        return frozenset()
    in_world = {name for name, item in wanted.items.items() if item.link is None}
    listed = set(held.matrix.entry_names)
    pairs = {frozenset((first, second)) for first in lax for second in names - {first}}
    needed = {pair for pair in pairs - wanted.allowed if not pair <= in_world and not pair <= wanted.links}
    return frozenset(pair for pair in needed if pair in held.allowed or not pair <= listed)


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


def _merged_matrix(held: HeldScene, allowed: Pairs, forbidden: Pairs) -> Any:
    """Any matrix in a diff replaces MoveIt's, so it repeats what others have put there, their defaults included."""
    old = held.matrix
    new = {name for pair in allowed | forbidden for name in pair} - set(old.entry_names)
    allowed |= {frozenset((first, second)) for first in new for second in held.allowed_by_default} - forbidden
    names = sorted({*old.entry_names, *new})
    rows = [[frozenset((first, second)) in allowed for second in names] for first in names]
    return msg.AllowedCollisionMatrix(
        entry_names=names,
        entry_values=[msg.AllowedCollisionEntry(enabled=row) for row in rows],
        default_entry_names=old.default_entry_names,
        default_entry_values=old.default_entry_values,
    )
