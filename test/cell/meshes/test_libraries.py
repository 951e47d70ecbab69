"""PLY, glTF, GLB and STEP."""

import json
import sys
from contextlib import suppress

import numpy as np
import pytest
import trimesh
from support.urdf_text import write

from cell_scene.cell.urdf import MeshRefused, load_mesh
from cell_scene.geometry.solids import solid_of

BOX = trimesh.creation.box((0.1, 0.2, 0.3))


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CELL_SCENE_CACHE", str(tmp_path / "cache"))


def two_boxes():
    """One of them is mirrored."""
    scene = trimesh.Scene()
    scene.add_geometry(BOX, geom_name="box", transform=trimesh.transformations.euler_matrix(np.pi / 2, 0, 0))
    scene.graph.update(
        "other", matrix=np.array([[-2.0, 0, 0, 1], [0, 1, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]]), geometry="box"
    )
    return scene


def files():
    return {
        "binary.ply": BOX.export(file_type="ply"),
        "ascii.ply": BOX.export(file_type="ply", encoding="ascii"),
        "scene.glb": two_boxes().export(file_type="glb"),
        "scene.gltf": trimesh.exchange.gltf.export_gltf(two_boxes(), embed_buffers=True)["model.gltf"],
    }


def bounds(vertices):
    return np.array([vertices.min(axis=0), vertices.max(axis=0)])


@pytest.mark.parametrize(
    ("name", "volume"), [("binary.ply", 0.006), ("ascii.ply", 0.006), ("scene.glb", 0.018), ("scene.gltf", 0.018)]
)
def test_every_body_is_read_where_assimp_has_it(tmp_path, name, volume):
    path = write(tmp_path / name, files()[name])
    mesh = load_mesh(path)
    assert solid_of(mesh).volume() == pytest.approx(volume)
    coal = pytest.importorskip("coal", reason="needs coal")
    assert bounds(mesh.vertices_m) == pytest.approx(bounds(coal.MeshLoader().load(str(path)).vertices()), abs=1e-6)


@pytest.mark.parametrize("name", ["binary.ply", "ascii.ply"])
@pytest.mark.parametrize("word", [b"vertex ", b"vertex_indices"])
def test_a_ply_whose_header_lacks_a_name_is_refused(tmp_path, name, word):
    with pytest.raises(MeshRefused):
        load_mesh(write(tmp_path / name, files()[name].replace(word, b"other ")))


def test_gltf_with_its_buffers_beside_it(tmp_path):
    parts = {name: write(tmp_path / name, data) for name, data in two_boxes().export(file_type="gltf").items()}
    assert solid_of(load_mesh(parts["model.gltf"])).volume() == pytest.approx(0.018)
    next(tmp_path.glob("*.bin")).unlink()
    with pytest.raises(MeshRefused):
        load_mesh(parts["model.gltf"])


@pytest.mark.parametrize("name", ["binary.ply", "ascii.ply", "scene.glb", "scene.gltf"])
def test_a_file_that_is_cut_anywhere_is_refused_or_whole(tmp_path, name):
    data = files()[name]
    whole = load_mesh(write(tmp_path / name, data))
    for length in {*range(0, len(data), 13), *range(len(data) - 12, len(data))}:
        with suppress(MeshRefused):
            assert load_mesh(write(tmp_path / name, data[:length])).digest == whole.digest


@pytest.mark.parametrize("name", ["binary.ply", "ascii.ply", "scene.glb", "scene.gltf"])
def test_random_damage_gives_a_refusal_or_a_mesh(tmp_path, name):
    rng = np.random.default_rng(0)
    refusals = 0
    for _ in range(60):
        data = bytearray(files()[name])
        data[rng.integers(len(data))] = rng.integers(256)
        try:
            load_mesh(write(tmp_path / name, bytes(data)))
        except MeshRefused:
            refusals += 1
    assert refusals > 0


def test_a_concave_polygon_of_a_ply_leaves_its_notch_free(tmp_path):
    ring = [(0, 0), (3, 0), (3, 2), (2, 2), (2, 1), (1, 1), (1, 2), (0, 2)]
    sides = [[i, (i + 1) % 8, (i + 1) % 8 + 8, i + 8] for i in range(8)]
    lines = ["ply", "format ascii 1.0", "element vertex 16", *(f"property float {axis}" for axis in "xyz")]
    lines += ["element face 10", "property list uchar int vertex_indices", "end_header"]
    lines += [f"{x} {y} {z}" for z in (0, 1) for x, y in ring]
    lines += [" ".join(map(str, (len(face), *face))) for face in (range(7, -1, -1), range(8, 16), *sides)]
    mesh = load_mesh(write(tmp_path / "u.ply", "\n".join([*lines, ""])))
    assert solid_of(mesh).surface_area() == pytest.approx(2 * 5 + 12)


def test_compressed_gltf_is_refused_by_name(tmp_path):
    header = json.loads(files()["scene.gltf"]) | {"extensionsRequired": ["KHR_draco_mesh_compression"]}
    with pytest.raises(MeshRefused, match="KHR_draco_mesh_compression"):
        load_mesh(write(tmp_path / "a.gltf", json.dumps(header)))


BALL = """ISO-10303-21;
HEADER;
FILE_DESCRIPTION((''),'2;1');
FILE_NAME('','',(''),(''),'','','');
FILE_SCHEMA(('AUTOMOTIVE_DESIGN'));
ENDSEC;
DATA;
#1=APPLICATION_CONTEXT('');
#2=PRODUCT('ball','ball','',(#3));
#3=PRODUCT_CONTEXT('',#1,'mechanical');
#4=PRODUCT_DEFINITION_FORMATION('','',#2);
#5=PRODUCT_DEFINITION('','',#4,#6);
#6=PRODUCT_DEFINITION_CONTEXT('part definition',#1,'design');
#7=PRODUCT_DEFINITION_SHAPE('','',#5);
#8=SHAPE_DEFINITION_REPRESENTATION(#7,#9);
#9=ADVANCED_BREP_SHAPE_REPRESENTATION('',(#10),#30);
#10=MANIFOLD_SOLID_BREP('',#11);
#11=CLOSED_SHELL('',(#12));
#12=ADVANCED_FACE('',(#13),#17,.T.);
#13=FACE_BOUND('',#14,.T.);
#14=VERTEX_LOOP('',#15);
#15=VERTEX_POINT('',#16);
#16=CARTESIAN_POINT('',(10.,20.,25.));
#17=SPHERICAL_SURFACE('',#18,5.);
#18=AXIS2_PLACEMENT_3D('',#19,#20,#21);
#19=CARTESIAN_POINT('',(10.,20.,30.));
#20=DIRECTION('',(0.,0.,1.));
#21=DIRECTION('',(1.,0.,0.));
#30=(GEOMETRIC_REPRESENTATION_CONTEXT(3) GLOBAL_UNIT_ASSIGNED_CONTEXT((#31,#32)) REPRESENTATION_CONTEXT('',''));
#31=(LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT(.MILLI.,.METRE.));
#32=(NAMED_UNIT(*) PLANE_ANGLE_UNIT() SI_UNIT($,.RADIAN.));
ENDSEC;
END-ISO-10303-21;
"""


@pytest.mark.parametrize(("prefix", "unit_m"), [("MILLI", 0.001), ("CENTI", 0.01)])
def test_step_is_read_in_its_own_unit_and_keeps_to_its_curved_faces(tmp_path, prefix, unit_m):
    pytest.importorskip("cascadio", reason="needs the extra `step`")
    mesh = load_mesh(write(tmp_path / "ball.step", BALL.replace("MILLI", prefix)))
    middles = mesh.vertices_m[mesh.faces].mean(axis=1) - np.multiply((10, 20, 30), unit_m)
    assert np.linalg.norm(middles, axis=1) == pytest.approx(5 * unit_m, abs=1e-4)
    assert solid_of(mesh).volume() == pytest.approx(4 / 3 * np.pi * (5 * unit_m) ** 3, rel=0.03)
    with pytest.raises(MeshRefused, match="cut short"):
        load_mesh(write(tmp_path / "ball.step", BALL[:-40]))


def test_step_without_its_extra_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cascadio", None)
    with pytest.raises(MeshRefused, match=r"cell-scene\[step\]"):
        load_mesh(write(tmp_path / "ball.step", BALL))


def test_a_file_that_was_read_before_needs_no_library_and_a_damaged_cache_does_no_harm(tmp_path, monkeypatch):
    path = write(tmp_path / "a.ply", files()["binary.ply"])
    digest = load_mesh(path).digest
    (kept,) = (tmp_path / "cache/meshes").iterdir()
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "trimesh.exchange.ply", None)
        assert load_mesh(path).digest == digest
    content = kept.read_bytes()
    for damaged in (b"", content[:300], content[:250] + b"damage" + content[256:]):
        kept.write_bytes(damaged)
        assert load_mesh(path).digest == digest
