import pytest
from support.meshes import binary_stl, block
from support.urdf_text import codes, link, mesh, read_text, robot, write

from cell_scene.cell.urdf import MeshRefused, find_file

URI = "package://arm_description/meshes/base.stl"
MANIFEST = "<package><name>{}</name></package>"


@pytest.fixture(autouse=True)
def no_sourced_workspace(monkeypatch):
    monkeypatch.delenv("AMENT_PREFIX_PATH", raising=False)
    monkeypatch.delenv("ROS_PACKAGE_PATH", raising=False)


def test_relative_and_file_paths(tmp_path):
    file = write(tmp_path / "meshes" / "Träger 1.stl", "")
    (tmp_path / "urdf").mkdir()
    for uri in ("../meshes/Träger 1.stl", str(file), file.as_uri()):
        assert find_file(uri, tmp_path / "urdf") == file


@pytest.mark.parametrize(
    ("package", "described_in"),
    [("arm_description", "arm_description/urdf"), ("renamed", "renamed/urdf/parts"), ("arm_description", "cell/urdf")],
)
def test_a_package_around_or_beside_the_description(tmp_path, package, described_in):
    write(tmp_path / package / "package.xml", MANIFEST.format("arm_description"))
    file = write(tmp_path / package / "meshes" / "base.stl", "")
    assert find_file(URI, tmp_path / described_in) == file


def test_configured_paths_come_before_ament(tmp_path, monkeypatch):
    installed = write(tmp_path / "install/share/arm_description/meshes/base.stl", "")
    vendored = write(tmp_path / "vendor/arm_description/meshes/base.stl", "")
    monkeypatch.setenv("AMENT_PREFIX_PATH", f"{tmp_path / 'other'}:{tmp_path / 'install'}")
    assert find_file(URI, tmp_path) == installed
    assert find_file(URI, tmp_path, [tmp_path / "vendor"]) == vendored
    assert find_file(URI, tmp_path, [tmp_path / "vendor/arm_description"]) == vendored


def test_a_description_copied_out_of_its_package(tmp_path):
    file = write(tmp_path / "meshes" / "base.stl", "")
    assert find_file(URI, tmp_path) == find_file("package://other/support/meshes/base.stl", tmp_path / "urdf") == file


def test_the_mesh_of_another_package_is_never_taken(tmp_path):
    write(tmp_path / "meshes" / "base.stl", binary_stl(block((0, 0, 0), (1, 1, 1))))
    both = robot(link("a", mesh(URI) + mesh(URI.replace("arm", "gripper"))))
    assert codes(read_text(tmp_path, both)[1]) == ["SCENE_MESH_MISSING"]
    write(tmp_path / "package.xml", MANIFEST.format("gripper_description"))
    with pytest.raises(MeshRefused, match="'arm_description' was not found"):
        find_file(URI, tmp_path)


@pytest.mark.parametrize(
    ("uri", "cause"),
    [
        ("base.STL", r"does not exist.*Did you mean 'base\.stl'"),
        ("model://arm/base.stl", "not a local file"),
        ("x" * 5000 + "/base.stl", "does not exist"),
        ("package://" + "x" * 5000 + "/a.stl", "was not found"),
        (".", "does not exist"),
    ],
    ids=["case", "scheme", "long folder", "long package", "folder"],
)
def test_what_is_not_found(tmp_path, uri, cause):
    write(tmp_path / "base.stl", "")
    with pytest.raises(MeshRefused, match=cause):
        find_file(uri, tmp_path)


def package(folder, name="arm_description"):
    """The path of its mesh."""
    write(folder / "package.xml", MANIFEST.format(name))
    return write(folder / "meshes" / "base.stl", "")


@pytest.mark.parametrize(
    ("found_in", "described_in", "mark"),
    [
        ("ws/src/vendor/robots/renamed", "ws/src/mine/cell/urdf", "ws/unrelated"),
        ("ws/src/vendor/renamed", "ws/planning", "ws/build/log"),
        ("checkout/robots/renamed", "checkout/cells/one/urdf", "checkout/.git"),
        ("here/vendor/deep/renamed", "here", "here/unrelated"),
        ("side/renamed", "side/cell/urdf", "side/cell/package.xml"),
    ],
    ids=["in src", "above src", "in a checkout", "below the file", "beside its package"],
)
def test_a_package_anywhere_in_the_workspace_around_the_description(tmp_path, found_in, described_in, mark):
    file = package(tmp_path / found_in)
    write(tmp_path / mark, MANIFEST.format("cell"))
    assert find_file(URI, tmp_path / described_in) == file


def test_a_package_at_any_depth_of_a_given_path(tmp_path, monkeypatch):
    file = package(tmp_path / "vendor/a/b/c/renamed")
    (tmp_path / "vendor/a/loop").symlink_to(tmp_path / "vendor")
    with pytest.raises(MeshRefused, match="was not found"):
        find_file(URI, tmp_path / "cell/urdf")
    assert find_file(URI, tmp_path / "cell/urdf", [tmp_path / "vendor"]) == file
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path / "vendor"))
    assert find_file(URI, tmp_path / "cell/urdf") == file


def test_two_packages_of_one_name_are_refused_unless_one_is_ignored(tmp_path):
    file = package(tmp_path / "src/new/arm")
    package(tmp_path / "src/old/arm")
    with pytest.raises(MeshRefused, match=r"is both .*new/arm and .*old/arm"):
        find_file(URI, tmp_path / "src/cell")
    write(tmp_path / "src/old/COLCON_IGNORE", "")
    assert find_file(URI, tmp_path / "src/cell") == file


def test_a_plain_folder_that_an_exporter_names_as_a_package(tmp_path):
    file = write(tmp_path / "assets/part.stl", "")
    assert find_file("package://assets/part.stl", tmp_path) == file
