import json
from math import pi

import numpy as np
import pytest
import yaml
from support.wall_cell import CORNER, CORNER_VELOCITIES, message

from cell_scene.trajectories.commanded import Commanded, Point, TrajectoryRefused
from cell_scene.trajectories.files import read_trajectories

CUBIC = message(**CORNER, velocities=CORNER_VELOCITIES)
ECHOED = yaml.safe_dump(CUBIC, sort_keys=False)
TABLE = "time,x,z,x_vel,z_vel\n0,0.1,0.1,0,0\n1,0.5,0.1,0.2,0.05\n2,0.5,0.2,0,0\n"

SAME = {
    "echo.yaml": f"{ECHOED}---\n",
    "after_a_stop.yaml": f"joint_names: []\npoints: []\n---\n{ECHOED}---\n",
    "ros1.yaml": ECHOED.replace("nanosec", "nsecs").replace(" sec:", " secs:"),
    "goal.yaml": yaml.safe_dump({"trajectory": CUBIC, "multi_dof_trajectory": {"points": []}, "path_tolerance": []}),
    "ros1_goal.yaml": yaml.safe_dump({"goal_id": {"id": "g"}, "goal": {"trajectory": CUBIC}}),
    "execute.yaml": yaml.safe_dump({"trajectory": {"joint_trajectory": CUBIC}}),
    "aliases.yaml": "joint_names: [x, z]\npoints:\n- {positions: [.1, 1e-1], velocities: &rest [0, 0]}\n"
    "- {positions: [0.5, 0.1], velocities: [0.2, 0.05], time_from_start: 1}\n"
    "- {positions: [0.5, 0.2], velocities: *rest, time_from_start: {sec: 2}}\n",
    "compact.json": json.dumps(CUBIC, separators=(",", ":")),
    "tabs.json": json.dumps([CUBIC], indent="\t"),
    "plain.csv": TABLE,
    "windows.CSV": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "german.csv": "sep=;\n# Corner\n;;;;\n" + TABLE.replace(",", ";").replace(".", ",").replace("\n", ";\n"),
    "tabs.tsv": TABLE.replace(",", "\t"),
    "units.csv": 'x [mm], "z.position", x.velocity (mm/s), z vel, time_ms\n'
    "100, 0.1, 0, 0, 0\n500, 0.1, 200, 0.05, 1000\n500, 0.2, 0, 0, 2000",
}


def read(folder, name, text):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_trajectories(folder / name)


@pytest.mark.parametrize("name", SAME)
def test_every_spelling_gives_the_same_trajectory(tmp_path, name):
    (found,) = read(tmp_path, name, SAME[name])
    arguments = found.trajectory.arguments()
    assert arguments["joints"] == ("x", "z")
    assert np.allclose(arguments["waypoints"], CORNER["positions"])
    assert np.allclose(arguments["velocities"], CORNER_VELOCITIES)
    assert np.allclose(arguments["times_s"], CORNER["times_s"])
    assert not any(arguments["accelerations"])


def test_a_table_has_degrees_and_rows_of_mixed_degree(tmp_path):
    (found,) = read(tmp_path, "a.csv", "t,j (deg),j_vel (deg/s),j_acc [deg/s^2]\n0,90,,\n0.5,180,45,\n1,0,0,360\n")
    assert found.trajectory.points == (
        Point([pi / 2], [], [], 0),
        Point([pi], [pi / 4], [], 0.5),
        Point([0], [0], [2 * pi], 1),
    )


def test_each_of_several_messages_has_its_line(tmp_path):
    found = read(tmp_path, "a.yaml", f"{ECHOED}---\n{ECHOED}---\n")
    assert [each.where for each in found] == [f"{tmp_path}/a.yaml:{line}" for line in (1, ECHOED.count("\n") + 2)]


def test_a_displayed_plan_s_second_part_starts_where_the_first_ends(tmp_path):
    start = {"joint_state": {"name": ["z", "x", "jaw"], "position": [0.3, 0.0, 0.006]}}
    display = {"trajectory": [{"joint_trajectory": CUBIC}] * 2, "trajectory_start": start}
    first, second = read(tmp_path, "a.json", json.dumps(display))
    assert (first.state, second.state) == ({"x": 0, "z": 0.3, "jaw": 0.006}, {"x": 0.5, "z": 0.2, "jaw": 0.006})


HEAD = "joint_names: [x]\npoints:\n"
REFUSED = [
    ("a.yaml", f"{HEAD}- positions: [1]\n- '...'\n", 4, "--full-length"),
    ("a.yaml", "joint_names: [x]\npoints: '<sequence type: JointTrajectoryPoint, length: 3>'", 1, "--no-arr"),
    ("a.yaml", f"{HEAD}- positions: [1]\n  velocity: [1]\n", 3, "Did you mean 'velocities'"),
    ("a.yaml", f"{HEAD}- {{positions: [1], time_from_start: 1}}\n- positions: [2]\n", 4, "cut off"),
    ("a.yaml", f"{HEAD}- {{positions: [1], time_from_start: {{seconds: 1}}}}\n", 3, "nanosec"),
    ("a.yaml", f"{HEAD}- positions: [1 rad]\n", 3, "'1 rad' is not a number"),
    ("a.yaml", f"{HEAD}- [1]\n", 1, "no mapping"),
    ("a.yaml", f"{HEAD}- positions: [1]\n{HEAD}- positions: [1]\n", 4, "`---`"),
    ("a.yaml", "points: [{positions: [1]}]", 1, "no `joint_names`"),
    ("a.yaml", "joint_names: [x]\npionts: []", 1, "no `points`"),
    ("a.yaml", "trajectory:\n  multi_dof_joint_trajectory: {points: [{}]}", 2, "floating or planar"),
    ("a.yaml", "a: &a [[1]]\nb: *a", 2, "Write the value out"),
    ("a.yaml", "", 1, "holds no trajectory"),
    ("a.yaml", b"joint_names: [x]\n# \xe4\n", 2, "UTF-8"),
    ("a.json", '{"joint_names": ["x"],\n"points": [{"positions": [1', 3, "neither YAML nor JSON"),
    ("a.json", "[" * 100, 1, "nested"),
    ("a.txt", TABLE, 1, "must end in .csv"),
    ("a.csv", "time,x\n", 1, "no waypoints"),
    ("a.csv", "0,0.1\n1,0.2\n", 1, "Begin with a header"),
    ("a.csv", "Export of Monday\ntime,x\n0,1\n", 2, "header first"),
    ("a.csv", "time,x,z\n0,1,2\n1,2", 3, "no position for z"),
    ("a.csv", "# A note\ntime,x\n0,1\n#REF!,2", 4, "'#REF!' is not a number"),
    ("a.csv", "time,x\n0,1\n,2", 3, "no time"),
    ("a.csv", "time,x\n0,1\n1,0,5", 3, "decimal point"),
    ("a.csv", "time;x (mm)\n0.5;1,200\n", 2, "none for thousands"),
    ("a.csv", "time,x,z,x_vel\n0,1,2,3", 1, "velocity of z"),
    ("a.csv", "time,x,x.position\n0,1,2", 1, "Two columns"),
    ("a.csv", "time,x (in)\n0,1", 1, "Use one of rad, m, deg"),
]


@pytest.mark.parametrize(("name", "text", "line", "words"), REFUSED, ids=[case[3] for case in REFUSED])
def test_a_refusal_names_the_line_and_the_way_out(tmp_path, name, text, line, words):
    with pytest.raises(TrajectoryRefused) as refusal:
        read(tmp_path, name, text)
    assert str(refusal.value).startswith(f"{tmp_path / name}:{line}: ")
    assert words in str(refusal.value)


def stamped(stamp_s):
    return Commanded(("x",), (Point([0], time_s=1), Point([1], time_s=2)), round(stamp_s * 1e9))


@pytest.mark.parametrize(("stamp_s", "times_s"), [(0, [1, 2]), (103, [4, 5]), (99.25, [0.25, 1.25])])
def test_a_stamp_stretches_or_shortens_the_way_to_the_first_point(stamp_s, times_s):
    assert list(stamped(stamp_s).received_at(100 * 10**9).arguments()["times_s"]) == times_s


def test_a_stamp_that_skips_the_first_point_is_refused_unless_it_means_now():
    with pytest.raises(TrajectoryRefused, match=r"1\.5 s old"):
        stamped(98.5).received_at(100 * 10**9)
    at_once = Commanded(("x",), (Point([0]), Point([1], time_s=2)), 99_900_000_000)
    assert at_once.received_at(100 * 10**9).arguments()["times_s"] == (0, 2)


def test_points_without_times_are_a_path_whatever_their_stamp_and_zeros():
    path = Commanded(("x",), (Point([0], [0], [0]), Point([1], [0], [0])), 5)
    assert path.received_at(10**12).arguments() == {"joints": ("x",), "waypoints": ([0], [1])}
