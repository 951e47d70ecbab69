import pytest

from cell_scene.cell.files import yaml_reader
from cell_scene.cell.files.yaml_reader import read_yaml
from cell_scene.model.findings import Findings


def read(tmp_path, content):
    path, findings = tmp_path / "file.yaml", Findings()
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_yaml(path, findings), list(findings)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("on", "on"), ("no", "no"), ("True", True), ("false", False), ("~", None), ("'true'", "true")],
        *[("1e-3", 0.001), ("-.5", -0.5), ("+6", 6), ("0x1F", 31), ("007", "007"), ("!!str 5", "5")],
        *[("1:30", "1:30"), ("1_000", "1_000"), ("2026-07-01", "2026-07-01"), ("1.0.0", "1.0.0")],
    ],
)
def test_scalars_follow_yaml_1_2(tmp_path, text, value):
    document, findings = read(tmp_path, f"on: {text}")
    assert (document, findings) == ({"on": value}, [])
    assert isinstance(document["on"], type(value))


def test_a_very_long_line_is_quoted_only_around_the_value(tmp_path):
    document, _ = read(tmp_path, "a: [" + "1, " * 1000 + "needle" + ", 1" * 1000 + "]")
    text = document.place("a", 1000).text
    assert ("needle" in text, len(text) < 200) == (True, True)


def test_own_keys_win_over_merged_ones_and_each_keeps_its_line(tmp_path):
    document, _ = read(tmp_path, "x-a: &a {p: 1, q: 1}\nx-b: &b {q: 2, r: 2}\nc:\n  p: 3\n  <<: [*a, *b]\n")
    assert document == {"c": {"p": 3, "q": 1, "r": 2}}
    assert [document.place("c", key).line for key in ("p", "q", "r", "absent")] == [4, 1, 2, 3]


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("a: 1\nb: 2\na: 3\n", 3, "repeated; it was given on line 1"),
        ("a:\n\tb: 1\n", 2, "tab"),
        ("a:\n  b: 1\n  \tc: 1\n", 3, "tab"),
        ("a: 1\nb:\xa02\nc: 3\n", 2, "no-break space"),
        ("a:\xa01\nb: 2\n", 1, "no-break space"),
        ("```yaml\na: 1\n```\n", 1, "code fence"),
        ("a: {to: 6,0, units: mm}\n", 1, "decimal comma"),
        ("a: [1, 2\nb: 3\n", 2, "begun on line 1"),
        ("a: 1\n---\nb: 2\n", 3, "second YAML document"),
        ("a: *b\n", 1, "no anchor"),
        ("a: &a [*a]\n", 1, "no anchor"),
        ("a: !include b.yaml\n", 1, "tag !include"),
        ("a: {<<: 1}\n", 1, "only mappings"),
        ("[a]: 1\n", 1, "not plain text"),
        ("a: 1\nb: \x07\n", 2, "control character"),
        ("a: 1\nb: Größe\n".encode("cp1252"), 2, "not UTF-8"),
        ("a: 1\n<<<<<<< HEAD\nb: 2\n", 2, "merge conflict"),
        ("a: 1\nb:2\nc: 3\n", 2, "no space"),
        ('<?xml version="1.0"?>\n<robot/>\n', 1, "XML, not YAML"),
        ("a: 1\n".encode("utf-16"), 1, "not UTF-8"),
        ("# nothing\n", 1, "empty"),
        ("- a\n", 1, "keys and values"),
    ],
)
def test_a_fault_is_named_at_its_line(tmp_path, content, line, words):
    _, [finding] = read(tmp_path, content)
    assert (finding.code, finding.place.line) == ("SCENE_YAML_INVALID", line)
    assert words in finding.message


@pytest.mark.parametrize(
    "content",
    [
        "a: " + "[" * 100_000,
        "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
        "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100)),
        "#" * (yaml_reader.MAX_FILE_BYTES + 1),
    ],
    ids=["nesting", "expansion", "nesting by aliases", "size"],
)
def test_input_past_a_limit_is_refused(tmp_path, content):
    document, [finding] = read(tmp_path, content)
    assert (document, finding.code) == (None, "SCENE_INPUT_TOO_LARGE")
