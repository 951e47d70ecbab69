"""What the viewer and its controls know of each other."""

from collections.abc import Callable, Collection
from typing import Protocol

from viser import GuiApi, GuiInputHandle

from cell_scene.geometry.poses import Floats
from cell_scene.view.moments import Moment


class Controls(Protocol):
    def moment(self) -> Moment:
        """Asked many times a second. The same object while nothing has changed."""


class Window(Protocol):
    gui: GuiApi

    def later(self, action: Callable[[], None]) -> Callable[[object], None]:
        """A callback for viser's threads, which leaves the action to the viewer's own."""

    def look_at(self, centre: Floats, radius_m: float, bodies: Collection[str]) -> None:
        """Once the next moment is drawn, shows this ball from a side on which these bodies are in sight."""


def set_value[T](handle: GuiInputHandle[T], value: T) -> None:
    handle.value = value  # type: ignore[misc]  # mypy does not see viser's setter.
