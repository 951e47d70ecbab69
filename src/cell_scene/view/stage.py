"""Keeps viser's 3D scene equal to a moment, sending only what differs."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np
from numpy.typing import ArrayLike
from viser import MeshHandle, ViserServer

from cell_scene.geometry.convex.pieces import one_mesh
from cell_scene.geometry.poses import Floats, pose_from_xyz_rpy, transform_points, xyz_xyzw_from_pose
from cell_scene.geometry.shapes import Box, Mesh
from cell_scene.view.figures import Colour, Figure, Look, mesh_of
from cell_scene.view.moments import Moment
from cell_scene.view.protrusions import Protruding

_LEAST_PADDING_M = 1e-3
_CROSSHAIR = Box((0.14, 0.001, 0.001)), Box((0.001, 0.14, 0.001)), Box((0.001, 0.001, 0.14))
_VIEW_DIRECTION = np.array([0.66, -0.55, 0.51])
_FIELD_OF_VIEW_RAD = 0.7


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
        self._numbers = count()  # Viser reads a slash in a node's name as a path, so IDs cannot be names.
        server.scene.configure_environment_map(environment_intensity=0.45)
        server.scene.configure_default_lights(cast_shadow=False)
        server.initial_camera.fov = _FIELD_OF_VIEW_RAD

    def show(self, moment: Moment, figures: Mapping[str, Figure], selected: str | None, *, padding: bool) -> None:
        props = dict(_bodies(moment, figures, selected, padding=padding)) | dict(self._marks(moment))
        with self._server.atomic():
            for key in self._shown.keys() - props.keys():
                self._shown.pop(key)[1].remove()
            for key, prop in props.items():
                self._shown[key] = prop, self._updated(prop, *self._shown.get(key, (None, None)))

    def look_at(self, centre: Floats, radius_m: float, outward: Floats | None) -> None:
        """Turns every browser's camera, and that of browsers to come, to show this ball from the ``outward`` side."""
        direction = _VIEW_DIRECTION
        if outward is not None:
            direction = np.where(outward * _VIEW_DIRECTION < -0.2 * np.abs(outward).max(), -1, 1) * _VIEW_DIRECTION
        position = centre + direction * 1.1 * radius_m / np.sin(_FIELD_OF_VIEW_RAD / 2)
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
    moment: Moment, figures: Mapping[str, Figure], selected: str | None, *, padding: bool
) -> Iterator[tuple[Hashable, _Prop]]:
    touching = {name for contact in moment.contacts for name in contact.pair}
    for name, figure in figures.items():
        body = figure.body
        pose = figure.world_from_body
        look = figure.look
        colour = Look.CONTACT.colour if name in touching else look.colour
        colour = _darker(colour) if name == selected else colour
        yield ("body", name), _Prop(body.key, partial(mesh_of, body), pose, colour, look.opacity, name)
        if padding and body.padding_m >= _LEAST_PADDING_M:
            form = (body.key, body.padding_m)
            grown = partial(mesh_of, body, padded=True)
            yield ("padding", name), _Prop(form, grown, pose, Look.PADDING.colour, Look.PADDING.opacity)


def _darker(colour: Colour) -> Colour:
    red, green, blue = (2 * part // 3 for part in colour)
    return red, green, blue


def _crosshair_at(point_m: ArrayLike) -> _Prop:
    """Its arms reach out of the bodies that hide the point."""
    return _Prop("crosshair", partial(one_mesh, _CROSSHAIR), pose_from_xyz_rpy(point_m), (0, 0, 0), 1.0)


def _position_and_wxyz(pose: Floats) -> tuple[Floats, Floats]:
    row = xyz_xyzw_from_pose(pose)
    return row[:3], np.roll(row[3:], 1)
