"""The settings of joint_trajectory_controller under which it would not run the curve that we prove."""

from collections.abc import Mapping

_MODELLED: Mapping[str, tuple[object, str]] = {
    "interpolation_method": ("splines", "it would step from point to point"),
    "open_loop_control": (False, "a goal would start from the last command, and not from where the robot stands"),
    "interpolate_from_desired_state": (
        False,
        "a goal would start from the last command, and not from where the robot stands",
    ),
    "constraints.decelerate_on_cancel": (False, "each joint would brake alone, which takes the robot off its path"),
}
PARAMETERS = tuple(_MODELLED)
"""A controller need not have them all.

Partial goals, integrated points and spliced trajectories need no entry: the gate proves the first, refuses a point
without positions, and sends a goal only when the last has ended.
"""


def unmodelled(values: Mapping[str, object]) -> list[str]:
    """Why a gate cannot stand before a controller with these parameters. Empty if it can."""
    return [
        f"The controller's {name} is {values[name]!r}, so {effect}. Set it to {str(wanted).lower()}."
        for name, (wanted, effect) in _MODELLED.items()
        if values.get(name, wanted) != wanted
    ]
