"""Serves one scene to any number of browsers. All the work is done on the caller's thread."""

import io
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from functools import lru_cache
from queue import Empty, SimpleQueue
from typing import NoReturn

from cell_scene.cell.urdf.visuals import visuals_of
from cell_scene.geometry.poses import Floats, transform_points
from cell_scene.geometry.shapes import outline_of
from cell_scene.view.facts import facts_about
from cell_scene.view.figures import Figure, bounds_of, figures_of
from cell_scene.view.lines import axes_of_frames, tool_path
from cell_scene.view.moments import Moment
from cell_scene.view.panel import facts_html, legend_html, status_html
from cell_scene.view.protrusions import Protruding
from cell_scene.view.server import PrivateServer
from cell_scene.view.stage import Shown, Stage
from cell_scene.view.window import Controls, set_value

_PERIOD_S = 0.05
_NOTHING = " "  # No ID is blank.
_LEAST_RADIUS_M = 0.12
_visuals_of = lru_cache(maxsize=1)(visuals_of)


class Viewer:
    """Add the controls to ``gui``, then call ``start`` and ``run``. If the port is taken, the next free one is used."""

    def __init__(self, title: str, host: str, port: int, protrusions: Sequence[Protruding] = ()) -> None:
        with redirect_stdout(io.StringIO()):
            self._server = PrivateServer(host, port, title)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._server.get_port()}"
        self.gui = self._server.gui
        self._protrusions = protrusions
        self.gui.configure_theme(
            control_layout="fixed", control_width="large", show_logo=False, show_share_button=False
        )
        self._requests: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._stage = Stage(self._server, protrusions, lambda name: self._requests.put(lambda: self._select(name)))
        self._figures: dict[str, Figure] = {}
        self._drawn: tuple[object, ...] = ()
        self._is_aimed = False

    def close(self) -> None:
        with redirect_stdout(io.StringIO()):
            self._server.stop()

    def later(self, action: Callable[[], None]) -> Callable[[object], None]:
        """A callback for viser's threads, which leaves the action to ``run``."""
        return lambda _: self._requests.put(action)

    def look_at(self, centre: Floats, radius_m: float, outward: Floats | None = None) -> None:
        self._stage.look_at(centre, max(radius_m, _LEAST_RADIUS_M), outward)
        self._is_aimed = True

    def start(self, controls: Controls) -> None:
        """Completes the panel and draws the first moment."""
        self._controls = controls
        gui = self.gui
        gui.add_divider()
        self._status = gui.add_html("")  # Below the controls, which would otherwise jump as it grows.
        gui.add_divider()
        self._selected = gui.add_dropdown("Body", [_NOTHING])
        self._facts = gui.add_html("")
        gui.add_button("Zoom to the body", color="gray").on_click(self.later(self._zoom_to_body))
        gui.add_button("Whole cell", color="gray").on_click(self.later(self._zoom_out))
        gui.add_divider()
        self._robot = gui.add_dropdown("Planner of", [_NOTHING])
        self._padding = gui.add_checkbox("Padding", True)
        self._frames = gui.add_checkbox("Frames", False)
        self._visual = gui.add_checkbox("Visual meshes", False)
        gui.add_html(legend_html())
        moment = controls.moment()
        self._draw(moment)
        if self._protrusions:
            link, outside, _ = self._protrusions[0]
            pose = moment.snapshot.poses[moment.snapshot.cell.entity_row[link]]
            centre, radius_m = bounds_of([transform_points(pose, outside.piece.outline)])
            middle, _ = bounds_of([transform_points(pose, outline_of(moment.snapshot.cell.shapes[link]))])
            self.look_at(centre, 3 * radius_m, centre - middle)
        if not self._is_aimed:
            self._zoom_out()

    def run(self) -> NoReturn:
        while True:
            with suppress(Empty):
                self._requests.get(timeout=_PERIOD_S)()
            self._draw(self._controls.moment())

    def _draw(self, moment: Moment) -> None:
        cell = moment.snapshot.cell
        if not self._drawn or self._drawn[0] is not cell:
            self._selected.options = [_NOTHING, *cell.shapes]
            self._robot.options = list(dict.fromkeys(planner.robot or _NOTHING for planner in cell.planners))
            self._robot.visible = len(self._robot.options) > 1
            self._visual.visible = bool(cell.visual_sources)
        selected = self._selected.value
        robot = self._robot.value
        padding = self._padding.value
        frames = self._frames.value
        visual = self._visual.value
        if (wanted := (cell, moment, selected, robot, padding, frames, visual)) == self._drawn:
            return
        self._drawn = wanted
        self._figures = figures_of(moment.snapshot, None if robot == _NOTHING else robot)
        self._stage.show(moment, self._figures, selected, Shown(padding, _visuals_of(cell) if visual else {}))
        self._stage.show_lines("frames", axes_of_frames(moment.snapshot) if frames else None)
        self._stage.show_lines("path", tool_path(moment.path) if moment.path else None)
        self._status.content = status_html(moment, self._protrusions)
        body = self._figures[selected].body if selected in self._figures else None
        self._facts.content = facts_html(facts_about(selected, moment, body) if selected in cell.shapes else {})

    def _select(self, entity_id: str) -> None:
        if entity_id in self._selected.options:
            set_value(self._selected, entity_id)

    def _zoom_to_body(self) -> None:
        if figure := self._figures.get(self._selected.value):
            self.look_at(*bounds_of([figure.outline]))

    def _zoom_out(self) -> None:
        self.look_at(*bounds_of([figure.outline for figure in self._figures.values()]))
