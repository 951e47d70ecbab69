"""Pictures of one contact: where in the cell it is, and the two bodies from near by."""

from base64 import b64encode
from dataclasses import dataclass
from io import BytesIO
from math import floor, log10
from xml.etree.ElementTree import Element

import numpy as np
from PIL import Image

from cell_scene.geometry.poses import Floats, Mask, frozen
from cell_scene.view.figures import Colour, Figure, Look, bounds_of, css_colour, figures_of, triangles_of
from cell_scene.view.markup import swatch, tag
from cell_scene.view.moments import Moment
from cell_scene.view.raster import Camera, Layer, draw
from cell_scene.view.vantage import SIDES

_WIDTH = 440
_HEIGHT = 360
_OVERSAMPLING = 2
_MOVER = Look.ROBOT.colour
_OTHERS = (232, 235, 240)
_KINDS = {Look.SWEEP: " (its sweep)", Look.STALE: " (where it was last seen)", Look.REGION: " (its region)"}
_FROM_ABOVE = frozen([0.0, -1e-6, 1.0])
_NEAR_M = 0.08, 0.6


@dataclass(frozen=True, eq=False)
class _Scene:
    """Triangles (T, 3, 3) in the world: the two bodies, and all the others."""

    a: Floats
    b: Floats
    others: Floats
    colours: tuple[Colour, Colour]
    point: Floats


def contact_figure(moment: Moment, robot: str | None) -> Element:
    """Of the moment's one contact."""
    (contact,) = moment.contacts
    figures = figures_of(moment.snapshot, robot)
    a = figures[contact.a]
    b = figures[contact.b]
    colours = _colour(a, _MOVER), _colour(b, Look.CONTACT.colour)
    colours = (_MOVER, colours[1]) if colours[0] == colours[1] else colours
    near_m = float(np.clip(4 * min(_radius_m(a), _radius_m(b)), *_NEAR_M))
    others = [each for name, each in figures.items() if name not in contact.pair]
    # A large sweep or region of some other body would only hide the view.
    others = [each for each in others if each.look not in (Look.SWEEP, Look.REGION) or _radius_m(each) < near_m]
    scene = _Scene(triangles_of([a]), triangles_of([b]), triangles_of(others), colours, np.array(contact.point_m))
    toward = max(SIDES, key=lambda direction: _legibility(scene, direction, near_m))
    points = np.concatenate([each.outline for each in (a, b, *others)])
    centre = bounds_of([points])[0]
    reach = np.abs(Camera(centre, toward, 1.0, 1, 1).project(points)[:, :2] - 0.5).max(axis=0)
    views = [
        _view(scene, "the cell", centre, toward, 2.1 * max(reach[0] * _HEIGHT / _WIDTH, reach[1])),
        _view(scene, "near by", scene.point, toward, near_m),
        _view(scene, "from above", scene.point, _FROM_ABOVE, near_m),
    ]
    x, y, z = np.round(scene.point * 1000, 1) + 0.0
    keys = (_key(figure, colour) for figure, colour in zip((a, b), colours, strict=True))
    return tag(
        "figure",
        tag("h3", f"{moment.caption}: {moment.contact_texts[0]}"),
        tag("div", *views, class_="views"),
        tag("figcaption", *keys, f"○ at ({x:g}, {y:g}, {z:g}) mm, in revision {moment.snapshot.revision}"),
    )


def _radius_m(figure: Figure) -> float:
    return bounds_of([figure.outline])[1]


def _colour(figure: Figure, if_known: Colour) -> Colour:
    return figure.look.colour if figure.look in _KINDS else if_known


def _key(figure: Figure, colour: Colour) -> Element:
    padding = f", padded by {figure.body.padding_m * 1000:.1f} mm" if figure.body.padding_m else ""
    return swatch(css_colour(colour), f"{figure.body.entity_id}{_KINDS.get(figure.look, '')}{padding}")


def _legibility(scene: _Scene, toward: Floats, height_m: float) -> float:
    """High where both bodies show, side by side, with little in front of them."""
    camera = Camera(scene.point, toward, height_m / 2, 48, 48)
    a, b, others = (draw(each, camera) for each in (scene.a, scene.b, scene.others))
    shown = [
        (own.covered & ~other.covered).sum() + (own.depth < np.minimum(other.depth, others.depth)).sum() / 2
        for own, other in ((a, b), (b, a))
    ]
    return float((shown[0] + 1) * (shown[1] + 1) / (1 + (a.covered & b.covered).sum()) ** 0.5)


def _view(scene: _Scene, title: str, centre: Floats, toward: Floats, height_m: float) -> Element:
    camera = Camera(centre, toward, height_m, _WIDTH * _OVERSAMPLING, _HEIGHT * _OVERSAMPLING)
    cut_m = height_m / 2 if centre is scene.point else np.inf
    image = Image.fromarray(_paint(scene, camera, cut_m).astype(np.uint8))
    file = BytesIO()
    image.reduce(_OVERSAMPLING).quantize(128, Image.Quantize.FASTOCTREE).save(file, "PNG")
    x, y, _ = camera.project(scene.point) / _OVERSAMPLING
    bar_m = 10.0 ** floor(log10(height_m / 2))
    return tag(
        "svg",
        tag("image", href=f"data:image/png;base64,{b64encode(file.getvalue()).decode()}", width=_WIDTH, height=_HEIGHT),
        tag("circle", cx=x, cy=y, r=14, fill="none", stroke="#fff", stroke_width=6),
        tag("circle", cx=x, cy=y, r=14, fill="none", stroke="#000", stroke_width=2.5),
        tag("text", title, x=10, y=24),
        tag("path", d=f"M10 {_HEIGHT - 12}h{bar_m / height_m * _HEIGHT:.1f}", stroke="#000", stroke_width=3),
        tag("text", f"{bar_m * 1000:g} mm", x=10, y=_HEIGHT - 20),
        viewBox=f"0 0 {_WIDTH} {_HEIGHT}",
        role="img",
    )


def _paint(scene: _Scene, camera: Camera, cut_m: float) -> Floats:
    """(H, W, 3). The two bodies show through whatever hides them, and through each other."""
    a = draw(scene.a, camera)
    b = draw(scene.b, camera)
    others = draw(scene.others, camera, cut_m)
    picture = np.full((camera.height, camera.width, 3), 255.0)
    picture[others.covered] = others.brightness[others.covered, None] ** 0.6 * _OTHERS
    picture[_edges(others)] = 120
    for is_in_front in (False, True):
        for own, other, colour in ((a, b, scene.colours[0]), (b, a, scene.colours[1])):
            here = own.covered & ((own.depth <= other.depth) == is_in_front)
            opacity = np.where(own.depth[here] <= others.depth[here] + 1, 1.0, 0.55)
            opacity = np.where(other.covered[here] & is_in_front, 0.65, opacity)[:, None]
            picture[here] += opacity * (own.brightness[here, None] * colour - picture[here])
    for own, colour in zip((a, b), scene.colours, strict=True):
        picture[_edges(own)] = np.multiply(colour, 0.45)
    return picture


def _edges(layer: Layer) -> Mask:
    """Outlines and creases: where the depth does not go on in a straight line, or the brightness jumps."""
    edges = np.zeros_like(layer.covered)
    for depth, brightness, found in (
        (layer.depth, layer.brightness, edges),
        (layer.depth.T, layer.brightness.T, edges.T),
    ):
        found[1:-1] |= np.abs(np.diff(depth, 2, axis=0)) > 4
        found[1:] |= np.abs(np.diff(brightness, axis=0)) > 0.08
    return edges
