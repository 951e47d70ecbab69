"""The package works away from the checkout, and the scripts refuse what they do not support."""

import os
import shutil
import subprocess
import sys

import pytest
from support.shared_data import REPOSITORY

PACKAGED = ["pyproject.toml", "README.md", "config", "msg", "src"]


def run(*command, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The working tree as a repository of its own, so that uncommitted changes are tested too."""
    folder = tmp_path_factory.mktemp("clone")
    run("cp", "-r", *PACKAGED, ".gitignore", folder, cwd=REPOSITORY)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        run(*git, *words)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_demo_runs_from_an_installed_package(route, clone, tmp_path):
    pip, target = [sys.executable, "-m", "pip"], tmp_path / "installed here"
    source = f"git+{clone.as_uri()}"
    if route == "wheel":
        run(*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, clone)
        (source,) = tmp_path.glob("*.whl")
    run(*pip, "install", "--no-deps", "--no-build-isolation", "--target", target, source)
    away = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}}
    found = run(sys.executable, "-c", "from cell_scene.package_data import MSG_DIR; print(MSG_DIR)", **away)
    assert found.strip() == str(target / "cell_scene" / "data" / "msg")
    output = run(target / "bin" / "cell-scene", "demo", **away)
    assert "clear" in output
    assert "blocked" in output


@pytest.mark.parametrize("script", ["demo", "test", "bench", "with-ros"])
def test_a_script_refuses_another_processor_by_name(script, tmp_path):
    checkout = tmp_path / "a checkout"
    shutil.copytree(REPOSITORY / "scripts", checkout / "scripts")
    (tmp_path / "uname").write_text("#!/bin/sh\necho riscv64\n")
    (tmp_path / "uname").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CELL_SCENE_CACHE": "/nonexistent"}
    result = subprocess.run([checkout / "scripts" / script, "true"], capture_output=True, text=True, env=environment)
    assert result.returncode == 1
    assert "Debian 12 and Ubuntu 24.04" in result.stderr
    assert "riscv64" in result.stderr


@pytest.mark.parametrize("command", [["status"], ["reload"], ["run", "--example"]])
def test_a_live_command_says_how_to_get_ros(command):
    code = "import sys; sys.modules['rclpy'] = None; from cell_scene.cli.main import main; sys.exit(main())"
    result = subprocess.run([sys.executable, "-c", code, *command], capture_output=True, text=True)
    assert result.returncode == 1
    assert "scripts/with-ros" in result.stderr
