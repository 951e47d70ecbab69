from contextlib import suppress

import numpy as np
import pytest
from support.meshes import CUBE_FACES, CUBE_QUADS, ascii_stl, binary_stl, block, block_corners
from support.urdf_text import link, mesh, read_text, robot, write

from cell_scene.cell.files import refusal
from cell_scene.cell.urdf import MeshRefused, load_mesh
from cell_scene.geometry.solids import solid_of

CUBE = block((0, 0, 0), (0.5, 0.5, 0.5))
CORNERS = block_corners((0, 0, 0), (0.5, 0.5, 0.5))


def words(numbers):
    return " ".join(map(str, np.ravel(numbers)))


def obj(vertices=CORNERS, faces=CUBE_QUADS + 1, corner="{}"):
    lines = [f"v {words(each)}" for each in vertices] + ["f " + " ".join(map(corner.format, each)) for each in faces]
    return "# Würfel\nmtllib absent.mtl\no cube\n" + "\n".join(lines) + "\n"


def primitive(tag, count, content):
    inputs = '<input semantic="VERTEX" source="#v" offset="0"/>'
    return f'<{tag} count="{count}">{inputs}{content}</{tag}>'


TRIANGLES = primitive("triangles", 12, f"<p>{words(CUBE_FACES)}</p>")
INSTANCE = '<instance_geometry url="#cube"/>'


def dae(nodes=f"<node>{INSTANCE}</node>", primitives=TRIANGLES, asset="", library=""):
    return f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1"><asset>{asset}</asset>
      <library_geometries><geometry id="cube"><mesh>
        <source id="s"><float_array id="a" count="24">{words(CORNERS)}</float_array>
          <technique_common><accessor source="#a" count="8" stride="3"/></technique_common></source>
        <vertices id="v"><input semantic="POSITION" source="#s"/></vertices>{primitives}
      </mesh></geometry></library_geometries><library_nodes>{library}</library_nodes>
      <library_visual_scenes><visual_scene id="scene">{nodes}</visual_scene></library_visual_scenes>
      <scene><instance_visual_scene url="#scene"/></scene></COLLADA>"""


def lists(rows):
    return "".join(f"<p>{words(row)}</p>" for row in rows)


WITH_NORMALS = (
    '<input semantic="NORMAL" offset="1"/><p>' + words(np.stack([CUBE_FACES, 0 * CUBE_FACES], axis=-1)) + "</p>"
)
CUBES = {
    "binary.stl": binary_stl(CUBE),
    "solid_header.STL": binary_stl(CUBE, b"solid exported"),
    "trailing_newline.stl": binary_stl(CUBE) + b"\r\n",
    "ascii.stl": ascii_stl(CUBE, "vertex facet endsolid"),
    "windows.stl": b"\xef\xbb\xbf" + ascii_stl(CUBE).upper().replace(b"\n", b"\r\n"),
    "two_solids.stl": ascii_stl(block((0, 0, 0), (0.25, 0.5, 0.5))) + ascii_stl(block((0.25, 0, 0), (0.5, 0.5, 0.5))),
    "bare_end.stl": ascii_stl(CUBE).removesuffix(b" part\n"),
    "other_end.stl": ascii_stl(CUBE).replace(b"endsolid part\n", b"endsolid 1"),
    "padded.stl": binary_stl(np.concatenate([CUBE, np.zeros((1, 3, 3))])),
    "old_mac.stl": ascii_stl(CUBE).replace(b"\n", b"\r"),
    "quads.obj": obj(),
    "old_mac.obj": obj().replace("\n", "\r"),
    "mixed_line_ends.obj": obj().replace("\nf 2", "\n# the lid\rf 2"),
    "unended.obj": obj(corner="{}/1/1").strip(),
    "spare_normal.obj": "vn 0 0 1\nvn 0 1 0\n" + obj(corner="{}//1"),
    "textured_edge.obj": obj() + "v 0.2 0.2 0.2\nl 1/1 9/1\n",
    "normals.obj": obj(corner="{}//1").replace("\n", "\r\n"),
    "loose_edge.obj": obj() + "v 0.2 0.2 0.2\nl 1 9\n",
    "comments.obj": obj().replace("\n", " # a note\n").replace("f 1 2", "f 1 \\\n2"),
    "relative.obj": obj(faces=CUBE_QUADS - 8),
    "triangles.dae": dae(),
    "y_up.dae": dae(asset="<up_axis>Y_UP</up_axis>"),
    "normals.dae": dae(primitives=primitive("triangles", 12, WITH_NORMALS)),
    "polylist.dae": dae(primitives=primitive("polylist", 6, f"<vcount>{'4 ' * 6}</vcount><p>{words(CUBE_QUADS)}</p>")),
    "polygons.dae": dae(primitives=primitive("polygons", 6, lists(CUBE_QUADS))),
    "fans.dae": dae(primitives=primitive("trifans", 6, lists(CUBE_QUADS))),
    "strips.dae": dae(primitives=primitive("tristrips", 6, lists(CUBE_QUADS[:, [0, 1, 3, 2]]))),
}


@pytest.mark.parametrize("name", CUBES)
def test_every_way_to_write_a_cube_gives_that_solid(tmp_path, name):
    solid = solid_of(load_mesh(write(tmp_path / name, CUBES[name])))
    assert solid.volume() == pytest.approx(0.125)
    assert solid.bounding_box() == pytest.approx((0, 0, 0, 0.5, 0.5, 0.5))


@pytest.mark.parametrize("name", ["binary.stl", "solid_header.STL", "ascii.stl", "triangles.dae"])
def test_a_file_cut_anywhere_is_refused(tmp_path, name):
    data = CUBES[name] if isinstance(CUBES[name], bytes) else CUBES[name].encode()
    for length in range(0, len(data) - 25 * name.startswith("ascii"), 7):
        with pytest.raises(MeshRefused) as refused:
            load_mesh(write(tmp_path / name, data[:length]))
        assert refused.value.code == "SCENE_MESH_INVALID"


@pytest.mark.parametrize("name", ["ascii.stl", "quads.obj"])
@pytest.mark.parametrize("word", ["-1.#IND00", "1.#INF", "1.#QNAN0"])
def test_what_windows_prints_for_no_number_is_not_read_as_one(tmp_path, name, word):
    text = CUBES[name].decode() if isinstance(CUBES[name], bytes) else CUBES[name]
    with pytest.raises(MeshRefused, match="not a finite number"):
        load_mesh(write(tmp_path / name, text.replace("0.5 0.5 0.5", f"0.5 0.5 {word}")))


def body_by_body(normals):
    """Two cubes as modelling programs write them: a heading, vertices, normals and faces for each."""
    for body in range(2):
        yield f"o body{body}\n" + "".join(f"v {words(each + body)}\n" for each in CORNERS)
        yield "vn 0 0 1\n" * 6 * normals + "usemtl steel\ns off\n"
        for normal, quad in enumerate(CUBE_QUADS + 1 + 8 * body, 1 + 6 * body):
            yield "f " + " ".join(f"{each}//{normal}" if normals else str(each) for each in quad) + "\n"


def cuts_that_load_smaller(path, data):
    """The last line of each beginning of the two cubes' file that loads without reaching the second's far corner."""
    for length in range(len(data)):
        with suppress(MeshRefused):
            if load_mesh(write(path, data[:length])).vertices_m.max() < 1.5:
                yield data[:length].splitlines(keepends=True)[-1]


def test_an_obj_with_normals_hides_only_a_cut_between_two_bodies(tmp_path):
    data = "".join(body_by_body(normals=True)).encode()
    last_face = b"f 2//6 6//6 8//6 4//6"
    assert list(cuts_that_load_smaller(tmp_path / "a.obj", data)) == [last_face, last_face + b"\n"]


def test_a_bare_obj_also_hides_a_cut_between_its_last_faces(tmp_path):
    hidden = cuts_that_load_smaller(tmp_path / "a.obj", "".join(body_by_body(normals=False)).encode())
    lines = [f"f {words(quad)}\n".encode() for quad in CUBE_QUADS[1:] + 1]
    assert sorted(hidden) == sorted([*lines, lines[-1].strip()])


def test_an_ascii_stl_hides_only_a_cut_between_two_solids(tmp_path):
    data = ascii_stl(CUBE, "first") + ascii_stl(CUBE + 1, "second")
    hidden = list(cuts_that_load_smaller(tmp_path / "a.stl", data))
    assert hidden == [b"endsolid", b"endsolid ", b"endsolid first", b"endsolid first\n"]
    with pytest.raises(MeshRefused, match="middle of its last line"):
        load_mesh(write(tmp_path / "a.stl", data.removesuffix(b" second\n")))


@pytest.mark.parametrize("name", ["binary.stl", "ascii.stl", "quads.obj"])
def test_a_file_whose_end_is_zeros_is_refused(tmp_path, name):
    data = CUBES[name] if isinstance(CUBES[name], bytes) else CUBES[name].encode()
    for length in range(0, len(data) - (50 if name == "binary.stl" else 2), 3):
        with pytest.raises(MeshRefused):
            load_mesh(write(tmp_path / name, data[:length].ljust(len(data), b"\0")))


@pytest.mark.parametrize("ending", ["", "# End of File", "g\n"])
def test_an_open_obj_that_is_whole_loads(tmp_path, ending):
    assert len(load_mesh(write(tmp_path / "tray.obj", obj(faces=CUBE_QUADS[:5] + 1) + ending)).faces) == 10


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.stl", b"", "empty"),
        ("a.stl", binary_stl([]), "no triangles"),
        ("a.stl", ascii_stl([]), "no triangles"),
        ("a.stl", binary_stl(CUBE[:6]) + binary_stl(CUBE[6:])[84:], "12 triangles where its header counts 6"),
        ("a.stl", binary_stl(np.full((1, 3, 3), np.nan)), "not a finite number"),
        ("a.stl", binary_stl(np.zeros((2, 3, 3))), "none of its triangles has an area"),
        ("a.stl", ascii_stl(CUBE).replace(b"0.5", b"0,5"), "0,"),
        ("a.stl", ascii_stl(CUBE).replace(b"vertex", b"vertx", 1), "35 lines of vertices for 12 facets"),
        ("a.stl", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 684\n", "neither binary nor ASCII"),
        ("a.obj", obj(faces=CUBE_QUADS), "names a vertex"),
        ("a.obj", obj(faces=CUBE_QUADS + 2), "names a vertex"),
        ("a.obj", obj() + "call lid.obj\n", "calls other files"),
        ("a.obj", obj(faces=[]), "no triangles"),
        ("a.dae", dae(nodes=""), "no triangles"),
        ("a.dae", dae(nodes='<node><instance_geometry url="other.dae#cube"/></node>'), "0 <geometry>"),
        ("a.dae", dae(nodes=f'<node>{INSTANCE}<instance_controller url="#skin"/></node>'), "instance_controller"),
        ("a.dae", dae(nodes=f'<node id="n"><instance_node url="#n"/></node>{INSTANCE}'), "instantiate themselves"),
        ("a.dae", dae(primitives=TRIANGLES.replace('"12"', '"13"')), "cut short"),
        ("a.dae", dae(asset='<unit meter="0"/>'), "unit"),
        ("a.3ds", b"MM", "not an STL, OBJ, DAE"),
    ],
)
def test_a_damaged_file_is_refused_for_its_cause(tmp_path, name, data, cause):
    with pytest.raises(MeshRefused, match=cause):
        load_mesh(write(tmp_path / name, data))


@pytest.mark.parametrize("name", ["binary.stl", "ascii.stl", "quads.obj", "polylist.dae"])
def test_random_damage_never_gives_a_traceback(tmp_path, name):
    data = CUBES[name] if isinstance(CUBES[name], bytes) else CUBES[name].encode()
    random = np.random.default_rng(0)
    refused = 0
    for _ in range(200):
        damaged = bytearray(data)
        damaged[random.integers(len(data))] = random.choice(list(b"-9 e\n\xff/x"))
        try:
            assert np.isfinite(load_mesh(write(tmp_path / name, bytes(damaged))).vertices_m).all()
        except MeshRefused:
            refused += 1
    assert refused > 0


def test_collada_nodes_and_units_apply_to_every_instance(tmp_path):
    nodes = f"""<node><translate>100 0 0</translate><rotate>0 0 1 90</rotate>
        <node><scale>20 40 -60</scale>{INSTANCE}</node></node>
      <node><matrix>1 0 0 0  0 1 0 0  0 0 1 200  0 0 0 1</matrix><instance_node url="#part"/></node>"""
    text = dae(
        nodes, asset='<unit meter="0.001"/>', library=f'<node id="part"><scale>20 20 20</scale>{INSTANCE}</node>'
    )
    bodies = solid_of(load_mesh(write(tmp_path / "a.dae", text))).decompose()
    bounds_mm = sorted(np.round(np.multiply(body.bounding_box(), 1000), 6).tolist() for body in bodies)
    assert bounds_mm == [[0, 0, 200, 10, 10, 210], [80, 0, -30, 100, 10, 0]]


def test_a_concave_polygon_leaves_its_notch_free(tmp_path):
    ring = [(0, 0), (3, 0), (3, 2), (2, 2), (2, 1), (1, 1), (1, 2), (0, 2)]
    sides = [[i + 1, (i + 1) % 8 + 1, (i + 1) % 8 + 9, i + 9] for i in range(8)]
    text = obj([(x, y, z) for z in (0, 1) for x, y in ring], [range(8, 0, -1), range(9, 17), *sides])
    assert solid_of(load_mesh(write(tmp_path / "u.obj", text))).surface_area() == pytest.approx(2 * 5 + 12)


def test_a_mirrored_mesh_stays_right_side_out(tmp_path):
    solid = solid_of(load_mesh(write(tmp_path / "a.stl", binary_stl(CUBE)), scale=(1, -2, 1)))
    assert solid.bounding_box() == pytest.approx((0, -1, 0, 0.5, 0, 0.5))


@pytest.mark.parametrize(
    ("edge", "scale", "severity"),
    [
        (6, None, None),
        (20, 1, None),
        (20, 0.001, None),
        (25_000, 0.001, None),
        (11, None, "advise"),
        (0.001, None, "advise"),
        (2.4, 0.001, "advise"),
        (0.3, 0.001, "advise"),
        (0.3, 1000, "advise"),
        (300, 1, "advise"),
        (300, None, "refuse"),
    ],
)
def test_a_scale_settles_the_size_and_one_that_is_hard_to_believe_is_named(tmp_path, edge, scale, severity):
    write(tmp_path / "a.stl", binary_stl(block((0, 0, 0), (edge,) * 3)))
    stated = "" if scale is None else f'scale="{scale} {scale} {scale}"'
    fragment, findings = read_text(tmp_path, robot(link("a", mesh("a.stl", stated))))
    assert [(each.code, each.severity) for each in findings] == [("SCENE_MESH_IMPLAUSIBLE", severity)] * bool(severity)
    if severity != "refuse":
        assert fragment.links["a"].shapes[0].vertices_m.max() == pytest.approx(edge * (scale or 1))


def test_a_size_in_doubt_is_refused_unless_somebody_is_told(tmp_path):
    path = write(tmp_path / "a.stl", binary_stl(block((0, 0, 0), (20, 20, 20))))
    with pytest.raises(MeshRefused, match="20 m across"):
        load_mesh(path)


@pytest.mark.parametrize("name", ["binary.stl", "ascii.stl", "quads.obj", "triangles.dae"])
def test_too_many_triangles_are_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(refusal, "MAX_MESH_TRIANGLES", 11)
    with pytest.raises(MeshRefused) as refused:
        load_mesh(write(tmp_path / name, CUBES[name]))
    assert refused.value.code == "SCENE_INPUT_TOO_LARGE"


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.stl").open("wb") as file:
        file.truncate(refusal.MAX_MESH_BYTES + 1)
    with pytest.raises(MeshRefused, match="the limit is 200 MB"):
        load_mesh(tmp_path / "a.stl")
