"""Other people's URDFs, and our forward kinematics beside Tesseract's and yourdfpy's."""

import io
from collections import Counter
from importlib import import_module

import numpy as np
import pytest
from lxml import etree
from support.shared_data import shared_data
from support.urdf_text import codes, joint, link, read_text, robot

from cell_scene.cell.urdf import load_mesh, read_urdf
from cell_scene.geometry.convex.pieces import closed_mesh
from cell_scene.geometry.shapes import digest_of
from cell_scene.geometry.solids import solid_of
from cell_scene.planners.tesseract.loading import require_tesseract

ROBOTS = {
    "onrobot_2fg7": (2, {}),
    "robotiq_2f_85": (6, {"SCENE_MIMIC_OUT_OF_LIMIT": 1}),
    "panda": (9, {}),
    "abb_external_positioner": (8, {}),
    "puzzle_piece_workcell": (9, {}),
    "kinova_j2n6s300": (12, {"SCENE_MESH_MISSING": 1}),
    "abitobot": (10, {"SCENE_MESH_MISSING": 13}),
    "pr2": (40, {"SCENE_MESH_MISSING": 1, "SCENE_URDF_MACRO_IGNORED": 2}),
}
"""The number of movable joints, and the findings. The last three come without their meshes."""


def urdf_of(name):
    (path,) = shared_data(f"urdf/{name}").glob("*.urdf")
    return path


@pytest.mark.parametrize("name", ROBOTS)
def test_a_real_urdf_loads_or_is_refused_for_a_true_reason(name):
    fragment, findings = read_urdf(urdf_of(name))
    assert (len(fragment.kinematics().movable), Counter(codes(findings))) == ROBOTS[name]
    assert fragment.limit_faults == {}


def test_ocm_fragments_are_plain_urdf():
    results = [read_urdf(path) for path in shared_data("ocm/modules").glob("*/urdf/*.xacro")]
    assert [findings for _, findings in results] == [[]] * 8
    assert sum(len(each.shapes) for fragment, _ in results for each in fragment.links.values()) >= 14


@pytest.mark.filterwarnings("ignore::DeprecationWarning:collada")
def test_real_meshes_equal_trimesh_s_and_lie_in_their_covers():
    trimesh = pytest.importorskip("trimesh", reason="needs trimesh")
    pytest.importorskip("collada", reason="needs pycollada")
    paths = [path for path in shared_data("urdf").rglob("*") if path.suffix in (".stl", ".dae")]
    assert len(paths) == 36
    for path in paths:
        theirs = trimesh.load(path, force="mesh")
        scale = 0.001 if theirs.extents.max() > 10 else 1.0
        ours = load_mesh(path, (scale,) * 3)
        assert ours.vertices_m[ours.faces].mean(axis=(0, 1)) == pytest.approx(
            theirs.triangles.mean(axis=(0, 1)) * scale, abs=1e-4
        ), path
        bounds = theirs.bounds.ravel() * scale
        assert [*ours.vertices_m.min(axis=0), *ours.vertices_m.max(axis=0)] == pytest.approx(bounds, abs=1e-6), path
        cover = solid_of(closed_mesh([ours]))
        assert cover.bounding_box() == pytest.approx(bounds, abs=1e-4), path
        assert cover.volume() >= 0.999 * theirs.is_volume * (theirs.body_count == 1) * theirs.volume * scale**3, path


def test_a_vendor_s_xacro_equals_the_urdf_that_was_made_of_it(tmp_path):
    require_tesseract()
    support = import_module("tesseract_robotics").get_tesseract_support_path()
    (tmp_path / "tesseract_support").symlink_to(support)
    (ours, findings), (shipped, _) = (
        read_urdf(support / "urdf" / f"lbr_iiwa_14_r820.{suffix}", [tmp_path, support.parent])
        for suffix in ("xacro", "urdf")
    )
    assert findings == []
    assert ours.links.keys() == shipped.links.keys()
    for name, each in ours.links.items():
        assert digest_of(each.shapes) == digest_of(shipped.links[name].shapes)
    np.testing.assert_allclose(
        ours.kinematics().forward(np.ones(7)), shipped.kinematics().forward(np.ones(7)), atol=1e-9
    )


def skeleton(path):
    """The file's links and joints as written, without what the peers would need meshes or materials for."""
    original = etree.parse(path).getroot()
    bare = etree.Element("robot", name="r")
    for each in original.findall("link"):
        etree.SubElement(bare, "link", name=each.get("name"))
    bare.extend(original.findall("joint"))
    etree.strip_elements(bare, "safety_controller", "calibration", "dynamics")
    return etree.tostring(bare, encoding="unicode")


def follow_as_written(text, positions):
    """Neither peer follows a chain of mimics, so this does, from the text."""
    mimics = {each.getparent().get("name"): each for each in etree.fromstring(text).iterfind("joint/mimic")}

    def value(name):
        if (mimic := mimics.get(name)) is None:
            return positions[name]
        return value(mimic.get("joint")) * float(mimic.get("multiplier", 1)) + float(mimic.get("offset", 0))

    return {name: value(name) for name in positions}


def tesseract_poses(text, positions):
    require_tesseract()
    from tesseract_robotics.tesseract_common import GeneralResourceLocator
    from tesseract_robotics.tesseract_state_solver import OFKTStateSolver
    from tesseract_robotics.tesseract_urdf import parseURDFString

    graph = parseURDFString(
        text.replace("<robot ", '<robot tesseract:make_convex="true" ', 1), GeneralResourceLocator()
    )
    solver = OFKTStateSolver(graph)
    solver.setStateByMap(positions)
    return {name: np.array(pose.matrix) for name, pose in solver.getState().link_transforms.items()}


def yourdfpy_poses(text, positions):
    yourdfpy = pytest.importorskip("yourdfpy", reason="needs yourdfpy")
    independent = etree.fromstring(text)
    etree.strip_elements(independent, "mimic")
    for axis in independent.iter("axis"):  # yourdfpy slides along an axis as long as it is written.
        xyz = np.array(axis.get("xyz").split(), dtype=float)
        axis.set("xyz", " ".join(map(str, xyz / (np.linalg.norm(xyz) or 1))))
    model = yourdfpy.URDF.load(io.BytesIO(etree.tostring(independent)), load_meshes=False, mesh_dir="")
    model.update_cfg(positions)
    return {name: model.get_transform(name) for name in model.link_map}


def assert_same_kinematics(fragment, text, peer, random):
    kinematics = fragment.kinematics()
    for _ in range(3):
        positions = random.uniform(*kinematics.travel.T)
        theirs = peer(text, follow_as_written(text, dict(zip(kinematics.column, positions.tolist(), strict=True))))
        np.testing.assert_allclose(
            kinematics.forward(positions), [theirs[name] for name in kinematics.link_ids], atol=1e-9
        )


@pytest.mark.parametrize("peer", [tesseract_poses, yourdfpy_poses])
@pytest.mark.parametrize("name", ROBOTS)
def test_kinematics_of_real_robots(name, peer):
    assert_same_kinematics(read_urdf(urdf_of(name))[0], skeleton(urdf_of(name)), peer, np.random.default_rng(0))


def random_tree(random):
    def three(bound):
        return " ".join(map(str, random.uniform(-bound, bound, 3)))

    elements, leaders = [link("l0", "")], []
    for i in range(1, random.integers(3, 25)):
        kind = "revolute" if i == 1 else random.choice(["fixed", "prismatic", "revolute", "continuous"])
        parts = [f'<origin xyz="{three(1)}" rpy="{three(4)}"/>', f'<axis xyz="{three(3)}"/>']
        body = (
            "".join(part for part in parts if random.random() < 0.8)
            + '<limit lower="-2" upper="3" effort="1" velocity="1"/>'
        )
        if leaders and kind != "fixed" and random.random() < 0.3:
            multiplier, offset = random.uniform(-2, 2, 2)
            body += f'<mimic joint="{random.choice(leaders)}" multiplier="{multiplier}" offset="{offset}"/>'
        leaders += [f"j{i}"] * (kind in ("prismatic", "revolute"))
        elements += [link(f"l{i}", ""), joint(f"j{i}", f"l{random.integers(i)}", f"l{i}", kind, body)]
    return robot(*random.permutation(elements))


@pytest.mark.parametrize("peer", [tesseract_poses, yourdfpy_poses])
def test_kinematics_of_random_trees(tmp_path, peer):
    random = np.random.default_rng(1)
    for _ in range(25):
        text = random_tree(random)
        fragment, findings = read_text(tmp_path, text)
        assert set(codes(findings)) <= {"SCENE_MIMIC_OUT_OF_LIMIT"}
        assert_same_kinematics(fragment, text, peer, random)
