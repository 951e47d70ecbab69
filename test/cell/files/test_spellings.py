"""The example as people save and type it, and as they get it wrong."""

import os
import random
import re

import pytest
import yaml
from support.cells import codes, copy_example, edit

from cell_scene.cell.load import CellRefused, check_file, load_cell
from cell_scene.example import EXAMPLE_CELL
from cell_scene.scene.offline import OfflineScene

NEST = "modules/org.example.nest/module.yaml"


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: f"# Größe, précision, 治具\n---\n{text}...\n",
        lambda text: text.replace("\n", "  \n").rstrip(),
        lambda text: re.sub(r"to: (-?\d+)", r"to: \1.0", text),
        lambda text: re.sub(r"to: (-?\d+)", r'to: "\1"', text),
        lambda text: re.sub(r"to: (-?\d+), units: mm", r"to: \1e-3, units: m", text),
        lambda text: "x-mm: &mm {units: mm}\n" + text.replace(", units: mm", ", <<: *mm"),
        lambda text: re.sub(r'ocm_version: "(.*)"', r"ocm_version: \1", text),
    ],
    ids=["BOM", "CRLF", "accents", "spaces", "6.0", "quoted", "1e-3", "merge keys", "bare version"],
)
def test_the_same_cell_in_another_spelling_has_the_same_digest(tmp_path, resave):
    path = copy_example(tmp_path / "Zelle ä")
    for file in path.parent.rglob("*.yaml"):
        file.write_bytes(resave(file.read_text()).encode())
    assert load_cell(path).digest == load_cell(EXAMPLE_CELL).digest


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("to: 6,", "to: 6,0,", "decimal comma"),
        ("timeout_s: 3.0", "timeout_s: 3,0", "decimal comma"),
        ("[220, 160, 40]", "[220, 160, 40,5]", "decimal comma"),
        ("to: 6,", "to: .nan,", "finite"),
        ("to: 6,", "to: -.inf,", "finite"),
        ("to: 6,", "to: 6 mm,", "not a number"),
        ("to: 6,", "to: true,", "not a number"),
        ("to: 6, units: mm", "to: 6", "lacks the key 'units'"),
        ("  actuates:", "  actuate:", "Did you mean 'actuates'"),
        ("    collision_source:", "    colision_source:", "Did you mean 'collision_source'"),
        ("source: derived", "source: derive", "Did you mean 'derived'"),
        ("components:", "component:", "Did you mean 'components'"),
        ("{xyz_mm: [-75", "{xyz: [-75", "Did you mean 'xyz_mm'"),
        ("[220, 160, 40]", "[220, 160, 0]", "above 0"),
        ("[220, 160, 40]", "[0.22, 0.16, 0.04]", "write `units: m`"),
        ("[220, 160, 40], units: mm", "[220, 160, 40], units: m", "write `units: mm`"),
        ("to: 6,", "to: 1:30,", "not a number"),
        ("to: 6,", "to: yes,", "not a number"),
        ("radius: 5, length: 14", "radius: 5", "needs length"),
        ("valve@1.0.0", "valve", "id@x.y.z"),
    ],
)
def test_one_slip_gives_one_finding_at_its_line(tmp_path, old, new, words):
    path = copy_example(tmp_path)
    edit(path.parent / NEST, old, new)
    found = check_file(path.parent / NEST)
    assert len(found) == 1, found
    assert found[0].refuses
    assert words in found[0].message
    assert new in (path.parent / NEST).read_text().splitlines()[found[0].place.line - 1]
    assert found[0].text in str(found[0])
    assert len(check_file(path)) == 1


@pytest.mark.parametrize(("spelling", "value"), [("010", 10), ("1_000", 1000), ("'1e1'", 10), ("0x10", 16), ("5.", 5)])
def test_a_number_is_never_read_as_octal_or_cut_short(tmp_path, spelling, value):
    path = edit(copy_example(tmp_path), "base:", f"margin_mm: {spelling}\nbase:")
    assert load_cell(path).margin_m == value / 1000


def test_a_name_that_looks_like_a_number_keeps_its_spelling(tmp_path):
    names = ["1.10", "1.1", "2E1", "0x1F", "007", "+6", "no"]
    path = edit(copy_example(tmp_path), "aliases: [block]", f"aliases: [{', '.join(names)}]")
    assert list(load_cell(path).registry.lookup("part").aliases) == names


def test_extends_is_followed_whatever_the_name_and_never_emptied_by_a_bare_key(tmp_path):
    path = copy_example(tmp_path)
    path.rename(path.with_name("2024"))
    path.write_text("extends: 2024\n")
    assert load_cell(path).digest == load_cell(EXAMPLE_CELL).digest
    path.write_text("extends: 2024\nscene_binding:\n  # rigid_objects: []\n")
    assert [each.place.line for each in check_file(path)] == [2]


def test_links_and_special_files_give_the_cell_or_a_finding(tmp_path):
    path = copy_example(tmp_path)
    (tmp_path / "linked").symlink_to(path.parent)
    assert load_cell(tmp_path / "linked/cell.yaml").digest == load_cell(EXAMPLE_CELL).digest
    (tmp_path / "loop").symlink_to("loop")
    os.mkfifo(tmp_path / "pipe")
    for name in ("loop", "pipe", "linked"):
        path.write_text(f"extends: ../{name}\n")
        assert codes(path) == ["OCM_NOT_FOUND"]
    assert codes(tmp_path / "loop") == codes(tmp_path) == ["OCM_NOT_FOUND"]


def test_faults_of_every_stage_are_reported_in_one_run(tmp_path):
    path = copy_example(tmp_path)
    edit(path.parent / NEST, "to: 6, units: mm", "to: 6, units: deg")
    edit(path.parent / NEST, "  summary: Open", "  sumary: Open")
    edit(path.parent / NEST, ", pose: {xyz_mm: [-75, 0, 52]}", "")
    edit(path, "license:", "licence:")
    edit(path, "robot1.tool0", "robot2.tool0")
    edit(path, "joint2: ", "joint2: 9")
    edit(path, "op: unclamp", "op: open")
    edit(path, "touches: [part]", "touches: [parts]")
    assert sorted(finding.code for finding in check_file(path)) == [
        "OCM_ACTUATION_UNIT_MISMATCH",
        "OCM_DANGLING_MOUNT",
        "OCM_DERIVED_POSE_MISSING",
        "OCM_JOINT_STATE_OUT_OF_LIMIT",
        "OCM_SCHEMA_INVALID",
        "OCM_SCHEMA_INVALID",
        "OCM_UNKNOWN_OP",
        "SCENE_ENTITY_UNKNOWN",
    ]


WRONG = [None, True, 0, -1, 1e300, 10**30, float("nan"), "", " ", "a\0b", "x" * 5000, "..", "origin", "robot1", "part"]
WRONG += [[], [None], [[]], [1, 2], {}, {"a": 1}, [{}], "nest1.plate", "org.example.nest@1.0.0"]


def slots(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def mutate(path, chance):
    content = yaml.load(path.read_text().replace("on: robot1", "'on': robot1"), yaml.CSafeLoader)
    for _ in range(chance.randint(1, 3)):
        container, key = chance.choice(list(slots(content)))
        if chance.random() < 0.25:
            del container[key]
        else:
            other, other_key = chance.choice(list(slots(content)))
            value = chance.choice(WRONG) if chance.random() < 0.7 else other[other_key]
            container[key] = yaml.load(yaml.dump(value), yaml.CSafeLoader)
    path.write_text(yaml.dump(content, Dumper=yaml.CSafeDumper))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_any_value_anywhere_gives_a_usable_cell_or_a_refusal(tmp_path, seed):
    chance, path = random.Random(seed), copy_example(tmp_path)
    files = [path] * 5 + [path.parent / NEST] * 3 + sorted(path.parent.glob("*/*/*.yaml"))
    refusals = []
    for file in chance.choices(files, k=30):
        original = file.read_text()
        mutate(file, chance)
        try:
            assert OfflineScene(load_cell(path)).snapshot.cell.digest
        except CellRefused as refusal:
            refusals.append(refusal.as_json())
        file.write_text(original)
    assert refusals
    assert not any(refusal["ok"] for refusal in refusals)
