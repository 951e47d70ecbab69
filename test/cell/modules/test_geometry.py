"""Derived and authored geometry: nothing that is too small gets through."""

import shutil

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.cells import CellFiles, box, capability, codes, edit, joint, link, placed, pose
from support.meshes import binary_stl, block

from cell_scene.cell.load import check_file, load_cell
from cell_scene.geometry.shapes import Mesh
from cell_scene.planners.builtin import create_backend
from cell_scene.planners.contract import Contract
from cell_scene.programs import verify_plan
from cell_scene.scene.offline import OfflineScene

CUBE = block((-0.1, -0.1, -0.1), (0.1, 0.1, 0.1))
U_SHAPE = np.concatenate(
    [
        block((-0.1, -0.05, -0.05), (0.1, 0.05, -0.03)),
        block((-0.1, -0.05, -0.03), (-0.06, 0.05, 0.05)),
        block((0.06, -0.05, -0.03), (0.1, 0.05, 0.05)),
    ]
)
SLIDE = joint("slide", "prismatic", "body", "jaw", (0, 0, 0.01), limits=(0, 0.05))
CLOSE = [capability("close", ("slide", 50, "mm"))]


@pytest.fixture
def files(tmp_path):
    return CellFiles(tmp_path)


def part(files, xyz_mm=(0, 0, 0), size=(40, 40, 40), units="mm", refdes="A1", **keys):
    placement = {"pose": pose(xyz_mm)} if xyz_mm else {}
    return {"refdes": refdes, "ref": files.component(refdes.lower(), size, units), **placement, **keys}


def derived(files, *components, urdf=None, **keys):
    return files.path_of(files.module("unit", urdf, components=list(components), **keys))


def authored(files, *components, triangles=CUBE, **keys):
    path = derived(files, *components, source="authored", geometry={"collision": "hull.stl"}, **keys)
    path.with_name("hull.stl").write_bytes(binary_stl(triangles))
    return path


def test_an_envelope_stands_at_its_pose_on_its_link(files):
    component = part(files, (0, 0, 94), (1, 1, 1), "in", link="jaw")
    cell = load_cell(derived(files, component, urdf=link("body") + link("jaw") + SLIDE, capabilities=CLOSE))
    [shape] = cell.shapes["unit__jaw"]
    assert shape.size_m == pytest.approx((0.0254,) * 3)
    assert shape.body_from_shape[:3, 3] == pytest.approx((0, 0, 0.094))
    assert cell.registry.dynamic_collision_entity_ids == ("unit__jaw",)


def test_moving_or_deleting_a_component_changes_the_geometry(files):
    fixed, digests = part(files), set()
    for others, count in (
        ([], 1),
        ([part(files, (50, 0, 0), refdes="B1")], 2),
        ([part(files, (51, 0, 0), refdes="B1")], 2),
    ):
        cell = load_cell(derived(files, fixed, *others))
        assert len(cell.shapes["unit__origin"]) == count
        digests.add(cell.digest)
    assert len(digests) == 3


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"xyz_mm": None}, "OCM_DERIVED_POSE_MISSING"),
        ({"size": None}, "OCM_DERIVED_ENVELOPE_MISSING"),
        ({"size": (40, None, 40)}, "OCM_DERIVED_ENVELOPE_MISSING"),
        ({"units": "inches"}, "OCM_UNIT_UNRECOGNISED"),
        ({"units": "deg"}, "OCM_UNIT_UNRECOGNISED"),
        ({"size": (0.04, 0.04, 0.04)}, "SCENE_SIZE_IMPLAUSIBLE"),
        ({"link": "nowhere"}, "OCM_LINK_UNKNOWN"),
        ({"ref": "test.other@1.0.0"}, "OCM_UNKNOWN_COMPONENT"),
        ({"ref": "test.a1@2.0.0"}, "OCM_UNKNOWN_COMPONENT"),
    ],
)
def test_a_component_that_cannot_be_placed_is_refused(files, keys, code):
    assert codes(derived(files, part(files, **keys))) == [code]


@pytest.mark.parametrize("make", [derived, authored])
@pytest.mark.parametrize(
    ("keys", "code"), [({"units": "millimetre"}, "OCM_UNIT_UNRECOGNISED"), ({"link": "nowhere"}, "OCM_LINK_UNKNOWN")]
)
def test_structure_is_checked_in_both_modes(files, make, keys, code):
    assert codes(make(files, mechanical={"structure": [box((10, 10, 10), **keys)]})) == [code]


def test_a_refdes_is_used_once(files):
    assert codes(derived(files, part(files), part(files, (50, 0, 0)))) == ["OCM_DUPLICATE_REFDES"]


@pytest.mark.parametrize(("apart_mm", "advised"), [(10, ["OCM_ENVELOPE_OVERLAP"]), (40, [])])
def test_overlapping_envelopes_are_an_advisory(files, apart_mm, advised):
    path = derived(files, part(files), part(files, (apart_mm, 0, 0), refdes="B1"))
    assert (codes(path), codes(path, "advise")) == ([], advised)


def test_a_structure_mesh_is_in_metres_and_its_units_place_it(files):
    entry = {"shape": "mesh", "path": "frame.stl", "units": "mm", "pose": {"xyz": [0, 0, 100]}}
    path = derived(files, mechanical={"structure": [entry]})
    assert codes(path) == ["SCENE_MESH_MISSING"]
    path.with_name("frame.stl").write_bytes(binary_stl(CUBE))
    assert load_cell(path).shapes["unit__origin"][0].outline.max(axis=0) == pytest.approx((0.1, 0.1, 0.2))


def test_what_can_be_seen_or_moved_needs_geometry(files):
    assert codes(derived(files)) == ["SCENE_COLLISION_MISSING"]
    bare_jaw = link("body", (1, 1, 1)) + link("jaw") + SLIDE
    assert codes(derived(files, urdf=bare_jaw, capabilities=CLOSE)) == ["SCENE_JOINT_MOVES_NOTHING"]
    assert codes(authored(files, urdf=bare_jaw, capabilities=CLOSE)) == ["SCENE_JOINT_MOVES_NOTHING"]
    visible = link("body", (1, 1, 1)) + link("jaw", (1, 1, 1)).replace("collision", "visual") + SLIDE
    assert codes(derived(files, urdf=visible, capabilities=CLOSE)) == ["SCENE_COLLISION_MISSING"]
    assert codes(derived(files, part(files, link="jaw"), urdf=visible, capabilities=CLOSE)) == []


def test_a_joint_may_move_its_geometry_through_a_follower(files):
    follower = joint("twin", "prismatic", "body", "twin", limits=(0, 0.05), inner='<mimic joint="slide"/>')
    urdf = link("body") + link("jaw") + link("twin", (1, 1, 1)) + SLIDE + follower
    assert check_file(derived(files, urdf=urdf, capabilities=CLOSE)) == ()


def test_the_authored_mesh_and_the_structure_enter_the_scene(files):
    cell = load_cell(authored(files, part(files), mechanical={"structure": [box((10, 10, 10), (500, 0, 0))]}))
    bracket, mesh = cell.shapes["unit__origin"]
    assert isinstance(mesh, Mesh)
    assert (mesh.outline.max(), bracket.outline.max()) == pytest.approx((0.1, 0.505))


@pytest.mark.parametrize(
    ("triangles", "xyz_mm", "size", "words"),
    [
        (CUBE, (80.05, 0, 0), (40, 40, 40), None),
        (CUBE, (80.2, 0, 0), (40, 40, 40), "by 0.2 mm"),
        (CUBE, (190, 0, 0), (40, 40, 40), "by 110.0 mm, at (210.0,"),
        (U_SHAPE, (80, 0, 0), (20, 20, 20), None),
        (U_SHAPE, (0, 0, 0), (20, 20, 20), "by 40.0 mm"),
        (U_SHAPE, (0, 0, 0), (160, 20, 20), "by 40.0 mm"),
    ],
)
def test_an_envelope_must_lie_inside_the_authored_mesh(files, triangles, xyz_mm, size, words):
    found = check_file(authored(files, part(files, xyz_mm, size), triangles=triangles))
    assert [each.code for each in found] == (["OCM_COMPONENT_OUTSIDE_COLLISION"] if words else [])
    assert all(words in each.cause for each in found)


@pytest.mark.parametrize(("x_mm", "verdict"), [(80, "blocked"), (0, "clear")], ids=["in an arm", "in the pocket"])
def test_a_body_wholly_inside_an_authored_solid_is_a_contact(files, x_mm, verdict):
    authored(files, triangles=U_SHAPE)
    cell = files.load(
        modules=[placed("u", "test.unit@1.0.0"), placed("b", files.block(size_mm=(10, 10, 10)), (x_mm, 0, 0))]
    )
    assert verify_plan(cell).verdict == verdict


def test_on_the_root_link_only_the_mesh_counts(files):
    path = authored(files, part(files, (190, 0, 0)), urdf=link("body", (1, 1, 1)))
    assert codes(path) == ["OCM_COMPONENT_OUTSIDE_COLLISION"]


@pytest.mark.parametrize(("jaw_m", "inside"), [((0.04, 0.04, 0.04), True), ((0.04, 0.04, 0.03), False), (None, False)])
def test_a_component_on_a_moving_link_is_judged_by_that_link(files, jaw_m, inside):
    path = authored(files, part(files, link="jaw"), urdf=link("body") + link("jaw", jaw_m) + SLIDE)
    assert codes(path) == ([] if inside else ["OCM_COMPONENT_OUTSIDE_COLLISION"])


@pytest.mark.parametrize(("x_mm", "expected"), [(-100, []), (0, ["OCM_COMPONENT_OUTSIDE_COLLISION"])])
def test_the_mesh_covers_links_that_are_fixed_to_the_root(files, x_mm, expected):
    urdf = link("body") + link("tab") + joint("weld", "fixed", "body", "tab", (0.1, 0, 0))
    assert codes(authored(files, part(files, (x_mm, 0, 0), link="tab"), urdf=urdf)) == expected


@pytest.mark.parametrize("triangles", [CUBE[:-1], CUBE[:, ::-1]], ids=["open", "inverted"])
def test_an_authored_mesh_must_be_a_solid(files, triangles):
    assert codes(authored(files, triangles=triangles)) == ["SCENE_MESH_NOT_SOLID"]


def test_an_authored_mesh_must_exist_and_be_in_metres(files):
    assert codes(authored(files, triangles=CUBE * 1000)) == ["SCENE_MESH_IMPLAUSIBLE"]
    path = authored(files, part(files))
    path.with_name("hull.stl").unlink()
    assert codes(path) == ["OCM_AUTHORED_COLLISION_MISSING"]
    assert codes(edit(path, "collision: hull.stl", "")) == ["OCM_AUTHORED_COLLISION_MISSING"]


def test_an_authored_component_that_cannot_be_checked_is_a_finding_of_its_own(files):
    assert set(codes(authored(files, part(files, None, None)))) == {"SCENE_COMPONENT_UNCHECKED"}


def test_trust_excuses_a_missing_source_and_unused_files_only(files):
    keys = {"source": None, "geometry": {"collision": "gone.stl"}, "comms": {"esi": "gone.xml"}}
    module = files.module("unit", link("body", (1, 1, 1)), **keys)
    excused = ["OCM_COLLISION_SOURCE_MISSING", "OCM_NOT_FOUND", "OCM_NOT_FOUND"]
    assert codes(files.cell(modules=[placed("a", module)])) == excused
    path = files.cell(modules=[placed("a", module)], trust_fragments=["test.unit"])
    assert (codes(path), codes(path, "advise")) == ([], excused)
    edit(files.path_of(module).with_name("fragment.urdf"), '<box size="1 1 1"/>', '<mesh filename="gone.stl"/>')
    assert codes(path) == ["SCENE_MESH_MISSING"]


def test_the_nearest_folder_that_has_the_component_wins(files):
    path = derived(files, part(files), part(files, (100, 0, 0), refdes="B1"))
    near = shutil.copytree(files.folder / "components/test.a1", path.parent / "components/test.a1")
    edit(near / "component.yaml", "length: 40", "length: 60")
    assert [shape.size_m[0] for shape in load_cell(path).shapes["unit__origin"]] == [0.06, 0.04]


def _turn(rpy_deg):
    return Rotation.from_euler("xyz", rpy_deg, degrees=True)


@pytest.mark.parametrize("seed", range(3))
def test_tesseract_finds_sampled_points_of_every_envelope(files, seed):
    chance = np.random.default_rng(seed)
    sizes, centres, turns = (chance.uniform(*ends, (4, 3)) for ends in ((10, 80), (-200, 200), (-180, 180)))
    links, mount_mm, mount_deg = ["body", "jaw"] * 2, chance.uniform(-200, 200, 3), chance.uniform(-180, 180, 3)
    components = [
        part(
            files,
            size=sizes[n].tolist(),
            refdes=f"A{n}",
            link=links[n],
            pose=pose(centres[n].tolist(), turns[n].tolist()),
        )
        for n in range(4)
    ]
    unit = files.module("unit", link("body") + link("jaw") + SLIDE, components=components, capabilities=CLOSE)
    chain = ["rail", "x", "y", "z"]
    urdf = "".join(map(link, chain[:3])) + link("z", (0.0002,) * 3)
    urdf += "".join(
        joint(b, "prismatic", a, b, axis=axis, limits=(-1, 1))
        for a, b, axis in zip(chain, chain[1:], np.eye(3), strict=False)
    )
    mount = {"pose": pose(mount_mm.tolist(), mount_deg.tolist())}
    cell = files.load(
        modules=[placed("unit1", unit, mount=mount), placed("probe", files.module("probe", urdf, kind="robot"))]
    )
    backend = create_backend(cell, cell.planners[0])
    Contract(backend).sync(OfflineScene.after(cell, ["unit1.close"]).snapshot)

    def touched(point_mm):
        touches = backend.contacts({f"probe__{axis}": each / 1000 for axis, each in zip("xyz", point_mm, strict=True)})
        return {name for touch in touches for name in (touch.a, touch.b)}

    for n, name in enumerate(links):
        inside = np.concatenate([chance.uniform(-0.5, 0.5, (8, 3)), chance.choice([-0.5, 0.5], (8, 3))]) * sizes[n]
        in_module = _turn(turns[n]).apply(inside) + centres[n] + ((50, 0, 10) if name == "jaw" else 0)
        assert all(f"unit1__{name}" in touched(point) for point in _turn(mount_deg).apply(in_module) + mount_mm)
    assert touched((950, 950, 950)) == set()
