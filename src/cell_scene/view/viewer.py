"""Serves one scene to any number of browsers. All the work is done on the caller's thread."""

import io
from collections.abc import Callable, Collection, Sequence
from contextlib import redirect_stdout, suppress
from functools import lru_cache
from queue import Empty, SimpleQueue
from typing import NoReturn

from cell_scene.cell.urdf.visuals import visuals_of
from cell_scene.geometry.convex.pieces import one_mesh
from cell_scene.geometry.poses import Floats, transform_points
from cell_scene.view.facts import facts_about
from cell_scene.view.figures import FIXED, Figure, Look, bounds_of, figures_of, triangles_of
from cell_scene.view.lines import axes_of_frames, tool_path
from cell_scene.view.moments import Moment
from cell_scene.view.panel import facts_html, legend_html, status_html
from cell_scene.view.protrusions import Protruding
from cell_scene.view.server import PrivateServer
from cell_scene.view.stage import Shown, Stage
from cell_scene.view.vantage import vantage_for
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
        self._aim: Callable[[], None] | None = None

    def close(self) -> None:
        with redirect_stdout(io.StringIO()):
            self._server.stop()

    def later(self, action: Callable[[], None]) -> Callable[[object], None]:
        """A callback for viser's threads, which leaves the action to ``run``."""
        return lambda _: self._requests.put(action)

    def look_at(self, centre: Floats, radius_m: float, bodies: Collection[str]) -> None:
        self._aim = lambda: self._turn_to(centre, radius_m, [[name] for name in bodies])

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
        self._see_through = gui.add_checkbox("See through", False, hint="Fixed bodies, such as a machine's walls")
        self._frames = gui.add_checkbox("Frames", False)
        self._visual = gui.add_checkbox("Visual meshes", False)
        gui.add_html(legend_html())
        self._aim = self._aim or (self._zoom_to_protrusion if self._protrusions else self._zoom_out)
        self._show_the_moment()

    def run(self) -> NoReturn:
        while True:
            with suppress(Empty):
                self._requests.get(timeout=_PERIOD_S)()
            self._show_the_moment()

    def _show_the_moment(self) -> None:
        self._moment = self._controls.moment()
        self._draw(self._moment)
        if self._aim:
            self._aim()
            self._aim = None

    def _draw(self, moment: Moment) -> None:
        cell = moment.snapshot.cell
        if not self._drawn or self._drawn[0] is not cell:
            self._selected.options = [_NOTHING, *cell.shapes]
            self._robot.options = list(dict.fromkeys(planner.robot or _NOTHING for planner in cell.planners))
            self._robot.visible = len(self._robot.options) > 1
            self._visual.visible = bool(cell.visual_sources)
        selected = self._selected.value
        robot = self._robot.value
        frames = self._frames.value
        shown = Shown(self._padding.value, self._see_through.value, _visuals_of(cell) if self._visual.value else {})
        if (wanted := (cell, moment, selected, robot, frames, shown)) == self._drawn:
            return
        self._drawn = wanted
        self._figures = figures_of(moment.snapshot, None if robot == _NOTHING else robot)
        self._stage.show(moment, self._figures, selected, shown)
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
            self._turn_to(*bounds_of([figure.outline]), [[self._selected.value]])

    def _zoom_out(self) -> None:
        figures = self._figures
        kinds = ([name for name in figures if figures[name].look is look] for look in Look if look not in FIXED)
        self._turn_to(*bounds_of([figure.outline for figure in figures.values()]), list(kinds))

    def _zoom_to_protrusion(self) -> None:
        link, outside, _ = self._protrusions[0]
        snapshot = self._moment.snapshot
        mesh = one_mesh([outside.piece])
        vertices = transform_points(snapshot.poses[snapshot.cell.entity_row[link]], mesh.vertices_m)
        centre, radius_m = bounds_of([vertices])
        vantage = vantage_for([vertices[mesh.faces]], triangles_of(self._figures.values()), centre, radius_m)
        self._stage.look_at(centre, max(3 * radius_m, _LEAST_RADIUS_M), vantage.toward)

    def _turn_to(self, centre: Floats, radius_m: float, subjects: Sequence[Sequence[str]]) -> None:
        """Each subject is a group of bodies. If one is hidden from every side, fixed bodies become translucent."""
        rest = dict(self._figures)
        groups = [[rest.pop(name) for name in subject if name in rest] for subject in subjects]
        triangles = [triangles_of(group) for group in groups if group]
        vantage = vantage_for(triangles, triangles_of(rest.values()), centre, radius_m)
        self._stage.look_at(centre, max(radius_m, _LEAST_RADIUS_M), vantage.toward)
        if not vantage.shows_all:
            set_value(self._see_through, True)
