"""A gantry with a hand, and the steps of its plans."""

from support.cells import capability, joint, link, placed


def xyz_mm(snapshot, name="part"):
    return (1000 * snapshot.pose_of(name)[:3, 3]).round(2).tolist()


def move(*path):
    return {"module": "robot1", "move": {"joints": ["x", "z"], "path": [list(each) for each in path]}}


def op(instance, name):
    return {"module": instance, "op": name}


def hand(files, stops_mm=(19.9, 20.1), part="part", palm=None):
    """Fingers that reach 60 mm below the probe. They are 80 mm apart in Y when open, and 40 mm at a travel of 20 mm."""
    urdf = link("palm", palm)
    for side, sign, inner in (("left", 1, ""), ("right", -1, '<mimic joint="left"/>')):
        urdf += link(side, (0.02, 0.01, 0.04), (0, 0, -0.04))
        urdf += joint(side, "prismatic", "palm", side, (0, -0.045 * sign, 0), (0, sign, 0), (0, 0.04), inner)
    verbs = [capability("grip", ("left", 40, "mm")), capability("release", ("left", 0, "mm"))]
    stops = [{"joint": "left", "range": list(stops_mm), "units": "mm"}] if stops_mm else []
    settings = {"grip": {"attaches": [part], "settles_within": stops}, "release": {"releases": [part]}}
    module = files.module("hand", urdf, kind="end_effector", capabilities=verbs)
    return placed("hand1", module, on="robot1.probe", capabilities=settings)


def gantry(files):
    return placed("robot1", files.gantry(), joint_state={"x": 0, "z": 0.3})
