"""EmbodiChain's own integration files must give the entities that its decoder gives."""

import json

import pytest
from support.shared_data import shared_data

from cell_scene import CellRefused, load_scene_registry
from cell_scene.cli.main import main


@pytest.fixture
def shipped():
    folder = shared_data("scene-bindings")
    cases = json.loads((folder / "expected.json").read_text())
    assert len(cases) == 7
    return folder, cases


def described(entry):
    return {
        "id": entry.ref.entity_id,
        "ref_type": type(entry.ref).__name__,
        "aliases": list(entry.aliases),
        "parent": entry.parent and entry.parent.entity_id,
        "native_name": entry.native_name,
        "dynamics": entry.dynamics,
        "collision_role": entry.collision_role,
        "semantic_type": entry.semantic_type,
        "capabilities": sorted(entry.affordance_capabilities),
        "defaults": dict(entry.default_affordances),
        "payload_type": entry.affordance_payload_type and entry.affordance_payload_type.__name__,
        "revision": entry.affordance_revision,
        "relative_pose": entry.relative_pose and list(entry.relative_pose),
        "pose_source_revision": entry.pose_source_revision,
    }


def test_the_library_gives_the_expected_entities(shipped):
    folder, cases = shipped
    for name, expected in cases.items():
        for environment in expected["environments"]:
            registry = load_scene_registry(folder / name, environment=folder / environment)
            assert [described(entry) for entry in registry.entity_metadata] == expected["entities"], name
            assert registry.collision_world_mode == expected["collision_world_mode"]


def test_show_gives_the_expected_entities(shipped, capsys):
    folder, cases = shipped
    for name, expected in cases.items():
        assert main(["show", str(folder / name), "--json"]) == 0
        shown = json.loads(capsys.readouterr().out)["entities"]
        assert [
            (key, each["kind"], each["parent"], each["native_name"], each["xyz"]) for key, each in shown.items()
        ] == [
            (
                each["id"],
                each["ref_type"][len("Scene") : -len("Ref")].lower(),
                each["parent"],
                each["native_name"],
                None,
            )
            for each in expected["entities"]
        ], name


def test_another_task_s_environment_is_refused(shipped):
    folder, _ = shipped
    with pytest.raises(CellRefused, match="has no rigid object with the UID 'handover_object'"):
        load_scene_registry(
            folder / "hand_over/task_program/integration.yaml", environment=folder / "open_drawer/envs/default.yaml"
        )


def test_check_takes_an_environment(shipped, capsys):
    folder, _ = shipped
    command = ["check", str(folder / "open_drawer/task_program/integration.yaml"), "--json", "--environment"]
    assert main([*command, str(folder / "open_drawer/envs/default.yaml")]) == 0
    capsys.readouterr()
    assert main([*command, str(folder / "hand_over/env.yaml")]) == 1
    findings = json.loads(capsys.readouterr().out)["findings"]
    assert [(each["code"], each["line"]) for each in findings] == [("SCENE_SIMULATION_UID_UNKNOWN", 13)]
