import json

import numpy as np
import pytest
import yaml
from rosbags.typesys import Stores, get_typestore
from support.bags import storage_file, write_bag
from support.command import run_json
from support.wall_cell import CORNER, CORNER_VELOCITIES, MEETS_AT_S, PARKED, message, write_wall_cell

from cell_scene.actuation.packml import State, Status
from cell_scene.cli.main import main
from cell_scene.messages.definitions import typestore
from cell_scene.sources.joint_states import encode_joint_state
from cell_scene.sources.status import encode_status

LINES = message(**CORNER)
CUBIC = message(**CORNER, velocities=CORNER_VELOCITIES)
BEHIND_THE_WALL = message([[0.8, 0.1], [0.9, 0.1]], [2, 3])
INTO_NEST = message([[-0.4, 0.1], [-0.4, 0.03]], [1, 2])
TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
BEGIN_NS = 1_700_000_000 * 10**9


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    return write_wall_cell(tmp_path_factory.mktemp("cell"))


def written(folder, *messages):
    (folder / "moves.yaml").write_text("".join(f"{yaml.safe_dump(each, sort_keys=False)}---\n" for each in messages))
    return folder / "moves.yaml"


def verdicts(report):
    return [each["verdict"] for each in report["trajectories"]]


def test_lines_are_clear_and_the_cubic_through_the_same_points_is_not(cell, tmp_path):
    status, report = run_json("trajectory", cell, written(tmp_path, LINES, CUBIC))
    assert (status, report["verdict"], verdicts(report)) == (1, "blocked", ["clear", "blocked"])
    (contact,) = report["trajectories"][1]["contacts"]
    assert (contact["b"], contact["time_s"]) == ("wall1__origin", pytest.approx(MEETS_AT_S, abs=0.005))
    assert 0.0099 - 1e-9 <= report["trajectories"][0]["clearance"]["distance_m"] <= 0.01 + 1e-9


def test_the_text_gives_the_place_and_the_clearance(cell, tmp_path, capsys):
    file = written(tmp_path, message([PARKED, [0.49975, 0.1]], [0, 2]))
    assert main(["trajectory", str(cell), str(file)]) == 0
    verdict, clearance, summary = capsys.readouterr().out.splitlines()
    assert verdict == f"clear    {file}:1: 2 waypoints in 2 s, from its first waypoint"
    assert clearance.startswith(("  clearance 10.1 mm, between robot1__probe and wall1__origin", "  clearance 10.2 mm"))
    assert summary == f"{file}: clear, in the scene of the cell file"


def test_half_a_metre_in_a_millisecond_is_not_clear(cell, tmp_path):
    status, report = run_json("trajectory", cell, written(tmp_path, message([[-0.1, 0.1], [0.4, 0.1]], [0, 0.001])))
    assert (status, report["verdict"]) == (1, "unknown")
    assert [each["code"] for each in report["trajectories"][0]["reasons"]] == ["SCENE_SPEED_LIMIT"]


def test_options_set_the_start_and_the_scene(cell, tmp_path):
    file = written(tmp_path, BEHIND_THE_WALL, INTO_NEST)
    assert verdicts(run_json("trajectory", cell, file)[1]) == ["clear", "clear"]
    assert verdicts(run_json("trajectory", cell, file, "--from-cell")[1]) == ["blocked", "clear"]
    assert verdicts(run_json("trajectory", cell, file, "--after", "nest1.clamp")[1]) == ["clear", "blocked"]


@pytest.mark.parametrize(
    ("trajectory", "state", "attached", "verdict"),
    [
        (BEHIND_THE_WALL, {"x": 0.1, "z": 0.1}, [], "blocked"),
        (BEHIND_THE_WALL, {"x": 0.7, "z": 0.1, "of_another_robot": 1}, [], "clear"),
        (BEHIND_THE_WALL, {"x": 0.7, "z": 0.1}, [{"object": {"id": "crate"}}], "unknown"),
        (INTO_NEST, {"x": -0.4, "z": 0.1, "nest1__jaw_left": 0.006}, [], "blocked"),
    ],
)
def test_a_displayed_plan_is_checked_in_its_start_state(cell, tmp_path, trajectory, state, attached, verdict):
    start = {"joint_state": {"name": list(state), "position": list(state.values())}}
    start["attached_collision_objects"] = attached
    display = {"trajectory": [{"joint_trajectory": trajectory}], "trajectory_start": start}
    (checked,) = run_json("trajectory", cell, written(tmp_path, display))[1]["trajectories"]
    assert (checked["start"], checked["verdict"]) == ("message", verdict)


@pytest.mark.parametrize(
    ("table", "line", "words"),
    [
        ("time,x,z\n0,0.1,0.1\n1,500,0.1\n", 3, "outside its limits"),
        ("time,x,z\n0,0.1,0.1\n1,0.2,0.1\n1,0.3,0.1\n", 4, "do not rise"),
        ("time,x,z\n0,nan,0.1\n", 2, "nan"),
        ("time,x,speed\n0,0.1,0.1\n", 1, "speed"),
    ],
)
def test_what_the_check_refuses_is_put_at_its_line(cell, tmp_path, table, line, words):
    (tmp_path / "a.csv").write_text(table)
    status, report = run_json("trajectory", cell, tmp_path / "a.csv")
    assert (status, report["verdict"]) == (1, "unknown")
    assert report["trajectories"][0]["error"].startswith(f"{tmp_path}/a.csv:{line}: ")
    assert words in report["trajectories"][0]["error"]


def test_a_missing_file_is_refused_and_a_bag_s_option_is_wrong_usage(cell, tmp_path):
    status, report = run_json("trajectory", cell, tmp_path / "none.yaml")
    assert (status, report["verdict"], report["trajectories"]) == (1, "unknown", [])
    assert "none.yaml: It cannot be read" in report["error"]
    with pytest.raises(SystemExit, match="2"):
        run_json("trajectory", cell, written(tmp_path, LINES), "--topic", "/arm")


def recorded(at_s, trajectory, topic="/arm/joint_trajectory", ros1=False):
    store = get_typestore(Stores.ROS1_NOETIC) if ros1 else typestore()
    types = store.types
    points = [
        types[f"{TRAJECTORY}Point"](
            *(np.array(point[name], dtype=float) for name in ("positions", "velocities", "accelerations", "effort")),
            types["builtin_interfaces/msg/Duration"](**point["time_from_start"]),
        )
        for point in trajectory["points"]
    ]
    stamp = types["builtin_interfaces/msg/Time"](**trajectory["header"]["stamp"])
    header = types["std_msgs/msg/Header"](*([0] if ros1 else []), stamp, "")
    whole = types[TRAJECTORY](header, trajectory["joint_names"], points)
    raw = (store.serialize_ros1 if ros1 else store.serialize_cdr)(whole, TRAJECTORY)
    return BEGIN_NS + round(at_s * 1e9), topic, TRAJECTORY, bytes(raw)


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_a_bag_without_the_cell_s_inputs_is_checked_in_the_cell_file_s_scene(cell, tmp_path, storage):
    messages = [recorded(0, LINES, ros1=storage == "ros1"), recorded(1.5, CUBIC, "/other", ros1=storage == "ros1")]
    bag = write_bag(tmp_path / "a.bag", messages, storage, store=None if storage == "ros1" else typestore())
    status, report = run_json("trajectory", cell, bag)
    assert (status, report["scene"], verdicts(report)) == (1, "cell file", ["clear", "blocked"])
    assert report["trajectories"][1]["where"] == "/other at 1.500 s"
    assert run_json("trajectory", cell, bag, "--topic", "arm/joint_trajectory")[0] == 0
    assert run_json("trajectory", cell, bag, "--end", "1")[0] == 0
    assert "Did you mean '/other'" in run_json("trajectory", cell, bag, "--topic", "/othr")[1]["error"]


def plant(seconds):
    """The nest opens in the first second, and starts to close at 3 s. The robot stays parked."""
    steps = {0: (State.IDLE, ""), 2: (State.EXECUTE, "unclamp"), 7: (State.COMPLETE, "unclamp")}
    steps |= {20: (State.IDLE, ""), 30: (State.EXECUTE, "clamp")}
    for tenth in range(10 * seconds):
        time_ns = BEGIN_NS + tenth * 10**8
        positions = dict(zip(("x", "z"), PARKED, strict=True))
        yield time_ns, "/joint_states", "sensor_msgs/msg/JointState", encode_joint_state(time_ns, positions)
        status = Status("nest1", *steps[max(step for step in steps if step <= tenth)])
        yield time_ns, "/packml", "cell_scene_ros/msg/PackMLStatus", encode_status(status, time_ns)


def test_a_bag_s_trajectories_are_checked_in_the_scene_of_their_moment(cell, tmp_path):
    late = message(**CORNER, stamp_s=BEGIN_NS // 10**9)
    commands = [recorded(2.55, INTO_NEST), recorded(2.65, BEHIND_THE_WALL), recorded(2.75, late)]
    bag = write_bag(tmp_path / "bag", sorted([*plant(4), *commands, recorded(3.05, INTO_NEST)]), store=typestore())
    status, report = run_json("trajectory", cell, bag)
    assert (status, report["scene"], verdicts(report)) == (1, "bag", ["clear", "blocked", "unknown", "blocked"])
    assert report["trajectories"][1]["contacts"][0]["waypoint"] < 0
    assert "stamp is 2.8 s old" in report["trajectories"][2]["error"]
    assert verdicts(run_json("trajectory", cell, bag, "--no-replay")[1]) == ["clear"] * 4


def test_a_trajectory_that_may_be_lost_keeps_a_bag_from_being_clear(cell, tmp_path):
    time_ns, topic, kind, raw = recorded(1, CUBIC)
    bag = write_bag(tmp_path / "bag", [recorded(0, LINES), (time_ns, topic, kind, raw[:-20])], store=typestore())
    status, report = run_json("trajectory", cell, storage_file(bag))
    assert (status, report["verdict"], verdicts(report)) == (1, "unknown", ["clear"])
    assert "at 1.000 s was not checked" in json.dumps(report["problems"])
