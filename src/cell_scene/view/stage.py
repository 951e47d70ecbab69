"""Keeps viser's 3D scene equal to a moment, sending only what differs."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress, count
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from viser import LineSegmentsHandle, MeshHandle, ViserServer

from cell_scene.geometry.convex.pieces import one_mesh
from cell_scene.geometry.poses import IDENTITY, Floats, pose_from_xyz_rpy, transform_points, xyz_xyzw_from_pose
from cell_scene.geometry.shapes import Box, Mesh, Shape
from cell_scene.view.figures import FIXED, Colour, Figure, Look, mesh_of
from cell_scene.view.lines import Lines
from cell_scene.view.moments import Moment
from cell_scene.view.protrusions import Protruding

_LEAST_PADDING_M = 1e-3
_CROSSHAIR = Box((0.14, 0.001, 0.001)), Box((0.001, 0.14, 0.001)), Box((0.001, 0.001, 0.14))
_SEE_THROUGH_OPACITY = 0.3
_FIELD_OF_VIEW_RAD = 0.7
_COPIES = 5


class Shown(NamedTuple):
    """What the user has chosen to see. A link in ``visuals`` is drawn so, instead of by its collision geometry."""

    padding: bool
    see_through: bool
    visuals: Mapping[str, tuple[Shape, ...]]


@dataclass(frozen=True, eq=False)
class _Prop:
    """One mesh in the scene. It is sent anew only when ``form``, ``colour`` or ``opacity`` changes."""

    form: Hashable
    mesh: Callable[[], Mesh]
    pose: Floats
    colour: Colour
    opacity: float
    selects: str | None = None


class Stage:
    """``on_click`` is told a body's ID, on one of viser's threads."""

    def __init__(self, server: ViserServer, protrusions: Sequence[Protruding], on_click: Callable[[str], None]) -> None:
        self._server = server
        self._protrusions = protrusions
        self._on_click = on_click
        self._shown: dict[Hashable, tuple[_Prop, MeshHandle]] = {}
        self._lines: dict[str, tuple[Lines | None, LineSegmentsHandle | None]] = {}
        self._numbers = count()  # Viser reads a slash in a node's name as a path, so IDs cannot be names.
        server.scene.configure_environment_map(environment_intensity=0.45)
        server.scene.configure_default_lights(cast_shadow=False)
        server.initial_camera.fov = _FIELD_OF_VIEW_RAD

    def show(self, moment: Moment, figures: Mapping[str, Figure], selected: str | None, shown: Shown) -> None:
        props = dict(_bodies(moment, figures, selected, shown)) | dict(self._marks(moment))
        props |= dict(_zones(moment)) | dict(_reservations(moment))
        with self._server.atomic():
            for key in self._shown.keys() - props.keys():
                self._shown.pop(key)[1].remove()
            for key, prop in props.items():
                self._shown[key] = prop, self._updated(prop, *self._shown.get(key, (None, None)))

    def show_lines(self, name: str, lines: Lines | None) -> None:
        before, handle = self._lines.get(name, (None, None))
        if lines is before:
            return
        if handle is not None:
            handle.remove()
            handle = None
        if lines is not None and len(lines.ends):
            colours = np.repeat(lines.colours[:, None], 2, axis=1).astype(np.uint8)
            handle = self._server.scene.add_line_segments(
                f"/{name}", lines.ends, colours, thickness=3, thickness_units="screen"
            )
        self._lines[name] = lines, handle

    def look_at(self, centre: Floats, radius_m: float, toward: Floats) -> None:
        """Turns every browser's camera, and that of browsers to come, to show this ball from that side."""
        position = centre + toward * 1.1 * radius_m / np.sin(_FIELD_OF_VIEW_RAD / 2)
        self._server.initial_camera.position = position
        self._server.initial_camera.look_at = centre
        for client in self._server.get_clients().values():
            with client.atomic():
                client.camera.position = position
                client.camera.look_at = centre

    def _marks(self, moment: Moment) -> Iterator[tuple[Hashable, _Prop]]:
        for number, contact in enumerate(moment.contacts):
            yield ("contact", number), _crosshair_at(contact.point_m)
        for number, (link, outside, _) in enumerate(self._protrusions):
            pose = moment.snapshot.poses[moment.snapshot.cell.entity_row[link]]
            colour = Look.OUTSIDE.colour
            yield ("piece", number), _Prop("piece", partial(one_mesh, [outside.piece]), pose, colour, 1.0, link)
            yield ("pointer", number), _crosshair_at(transform_points(pose, outside.piece.outline).mean(axis=0))

    def _updated(self, prop: _Prop, before: _Prop | None, handle: MeshHandle | None) -> MeshHandle:
        if before is None or handle is None:
            return self._added(prop)
        if (before.form, before.colour, before.opacity) != (prop.form, prop.colour, prop.opacity):
            handle.remove()
            return self._added(prop)
        if not np.array_equal(before.pose, prop.pose):
            handle.position, handle.wxyz = _position_and_wxyz(prop.pose)
        return handle

    def _added(self, prop: _Prop) -> MeshHandle:
        mesh = prop.mesh()
        (position, wxyz) = _position_and_wxyz(prop.pose)
        handle = self._server.scene.add_mesh_simple(
            f"/mesh{next(self._numbers)}",
            mesh.vertices_m,
            mesh.faces,
            color=prop.colour,
            opacity=None if prop.opacity == 1 else prop.opacity,
            flat_shading=True,
            side="double" if prop.opacity == 1 else "front",
            cast_shadow=False,
            receive_shadow=False,
            position=position,
            wxyz=wxyz,
        )
        if (entity_id := prop.selects) is not None:
            handle.on_click(lambda _: self._on_click(entity_id))
        return handle


def _bodies(
    moment: Moment, figures: Mapping[str, Figure], selected: str | None, shown: Shown
) -> Iterator[tuple[Hashable, _Prop]]:
    touching = {name for contact in moment.contacts for name in contact.pair}
    for name, figure in figures.items():
        body = figure.body
        pose = figure.world_from_body
        look = figure.look
        colour = Look.CONTACT.colour if name in touching else look.colour
        colour = _darker(colour) if name == selected else colour
        opacity = _SEE_THROUGH_OPACITY if shown.see_through and look in FIXED else look.opacity
        if name in shown.visuals and look not in (Look.SWEEP, Look.REGION):
            link_pose = moment.snapshot.poses[moment.snapshot.cell.entity_row[name]]
            visual = partial(one_mesh, shown.visuals[name])
            yield ("body", name), _Prop("visual", visual, link_pose, colour, opacity, name)
        else:
            yield ("body", name), _Prop(body.key, partial(mesh_of, body), pose, colour, opacity, name)
        if shown.padding and body.padding_m >= _LEAST_PADDING_M:
            form = (body.key, body.padding_m)
            grown = partial(mesh_of, body, padded=True)
            yield ("padding", name), _Prop(form, grown, pose, Look.PADDING.colour, Look.PADDING.opacity)


def _zones(moment: Moment) -> Iterator[tuple[Hashable, _Prop]]:
    for zone in moment.snapshot.cell.zones:
        mesh = partial(one_mesh, zone.shapes)
        yield ("zone", zone.name), _Prop(id(zone), mesh, IDENTITY, Look.ZONE.colour, Look.ZONE.opacity)


def _reservations(moment: Moment) -> Iterator[tuple[Hashable, _Prop]]:
    """Faint copies of all that moves, at even steps along each reserved path."""
    for way in moment.reserved:
        cell = way.scene.cell
        moves = cell.kinematics.links_below(cell.kinematics.driven_by(way.joints))
        links = [link for link in compress(cell.kinematics.link_ids, moves) if link in cell.shapes]
        for number, place in enumerate(np.linspace(0, len(way.waypoints) - 1, _COPIES + 1)[1:]):
            poses = way.scene_at(place).poses
            for link in links:
                mesh = partial(one_mesh, cell.shapes[link])
                pose = poses[cell.entity_row[link]]
                yield ("reserved", link, number), _Prop(link, mesh, pose, Look.RESERVED.colour, Look.RESERVED.opacity)


def _darker(colour: Colour) -> Colour:
    red, green, blue = (2 * part // 3 for part in colour)
    return red, green, blue


def _crosshair_at(point_m: ArrayLike) -> _Prop:
    """Its arms reach out of the bodies that hide the point."""
    return _Prop("crosshair", partial(one_mesh, _CROSSHAIR), pose_from_xyz_rpy(point_m), (0, 0, 0), 1.0)


def _position_and_wxyz(pose: Floats) -> tuple[Floats, Floats]:
    row = xyz_xyzw_from_pose(pose)
    return row[:3], np.roll(row[3:], 1)
