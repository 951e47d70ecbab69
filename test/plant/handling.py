"""Who holds which part, and which contacts nobody meant. It knows the physics only."""

from math import sqrt

import numpy as np

from plant.physics import Physics, Touches
from plant.program import Stroke

_TOUCH_M = 3e-4
"""A jaw this near to a part has it."""
_GRAZE_M = 5e-5
"""The solver's own noise."""
_GIVE_M = 0.005
"""How far a held part may be pressed onto a support: twice the camera's worst error at the corner of a part."""
_TORN_M = 0.001
_DROPPED_M_S = sqrt(2 * 9.81 * 2 * _GIVE_M)
"""The speed after a fall of twice that give."""


def module_of(body: str) -> str:
    return body.rpartition("__")[0]


def _is_jaw(body: str) -> bool:
    return "__finger_" in body or "__jaw_" in body or body.endswith("_jaw")


class Handling:
    def __init__(self, physics: Physics) -> None:
        self._physics = physics
        self._parts = physics.layout.parts
        self._grippers = {arm.gripper for arm in physics.layout.arms.values()}
        self._closing: set[str] = set()
        self._at_hand: set[tuple[str, str]] = set()
        self._held: dict[tuple[str, str], tuple[str, np.ndarray]] = {}
        self._touches: Touches = {}

    def holders_of(self, part: str) -> set[str]:
        return {module for module, held in self._held if held == part}

    def parts_moved_by(self, module: str) -> set[str]:
        """Those that it has closed on, and those that lie on it."""
        parts = {part for holder, part in self._at_hand if holder == module}
        for pair in self._touches:
            if module in map(module_of, pair):
                parts.update(body for body in pair if body in self._parts)
        return parts

    def begin(self, stroke: Stroke) -> None:
        if stroke.closes:
            self._closing.add(stroke.actor)
        elif stroke.closes is not None:
            self._held = {key: grip for key, grip in self._held.items() if key[0] != stroke.actor}
            if stroke.actor in self._grippers:
                self._physics.let_go(stroke.actor)

    def end(self, stroke: Stroke) -> bool:
        """Returns whether the module now holds a part."""
        module = stroke.actor
        self._closing.discard(module)
        if stroke.cuts:
            for part in [part for holder, part in self._held if holder in self._physics.layout.vices]:
                self._physics.cut(part)
        if not stroke.closes:
            self._at_hand = {(holder, part) for holder, part in self._at_hand if holder != module}
            return False
        jaws = [body for body in self._physics.bodies if module_of(body) == module and _is_jaw(body)]
        caught = [part for part in self._parts if all(self._physics.gap(jaw, part) < _TOUCH_M for jaw in jaws)]
        for part in caught:
            self._at_hand.add((module, part))
            frame = f"{module}__body" if module in self._grippers else jaws[0]
            self._held[module, part] = frame, self._physics.offset(frame, part)
            if module in self._grippers:
                self._physics.hold(module, part)
        return bool(caught)

    def mishaps(self, touches: Touches) -> list[str]:
        """What went wrong in the tick that had these contacts."""
        self._touches = touches
        found = []
        for (first, second), depth_m in touches.items():
            meant = self._is_meant(first, second, depth_m) or self._is_meant(second, first, depth_m)
            if not meant and depth_m > _GRAZE_M:
                found.append(f"{first} hits {second}")
        for (module, part), (frame, offset) in self._held.items():
            slip_m = np.linalg.norm(self._physics.offset(frame, part) - offset)
            if slip_m > (_GIVE_M if module in self._grippers else _TORN_M):
                found.append(f"{part} is forced out of the hold of {module}")
        for part in self._parts:
            if not self.holders_of(part) and self._physics.falling_speed(part) > _DROPPED_M_S:
                found.append(f"{part} falls")
        return found

    def _is_meant(self, part: str, other: str, depth_m: float) -> bool:
        if part not in self._parts:
            return False
        if other in self._physics.layout.supports:
            return depth_m < _GIVE_M
        if not _is_jaw(other):
            return False
        if module_of(other) in self._closing:
            self._at_hand.add((module_of(other), part))
        return (module_of(other), part) in self._at_hand
