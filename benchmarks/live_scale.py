"""The three nodes on the cells of `bench_scale.py`, while TF moves half of the objects at 20 Hz.

Each figure is a median of wall-clock times as a plain rclpy client sees them, but for the start, which is timed once.
The ratio is 12 times the usual cell's figure over the large one's, so 1 means that cost grows no faster than the cell.
"""

import itertools
import threading
import time

import numpy as np
from cell_scene_ros import srv
from harness import Ratio, lacks
from live_observer import EMULATED, Observer, print_ratios
from support.large_cell import write_cell
from support.live import Rig, trajectory

from cell_scene.cell.load import load_cell
from cell_scene.geometry.poses import xyz_xyzw_from_pose
from cell_scene.messages.tf import encode_transforms
from cell_scene.ros.runtime.process import private_node

TF_PERIOD_S = 0.05
TRIES = 21
OVER_THE_NESTS = [[-0.2, 0.3], [0.9, 0.3], [0.9, 0.2]]
REQUESTS = {
    "resolve_name": (srv.ResolveName, {"name": "part7"}),
    "list_entities": (srv.ListEntities, {}),
    "check_stroke": (srv.CheckStroke, {"instance": "nest1", "capability": "clamp"}),
    "check_trajectory": (srv.CheckTrajectory, {"trajectory": trajectory(OVER_THE_NESTS)}),
}


def convey(rig, cell, stop):
    """Each tracked object creeps to and fro over 10 mm."""
    rows = {spec.frame: xyz_xyzw_from_pose(spec.nominal_pose) for spec in cell.objects.values() if spec.frame}
    for step in itertools.count():
        if stop.wait(TF_PERIOD_S):
            return
        now_ns, shift = time.time_ns(), np.eye(7)[0] * abs(step % 40 - 20) * 5e-4
        rig.plant.tf.publish(encode_transforms((now_ns, "world", name, row + shift) for name, row in rows.items()))


def milliseconds(folder, times):
    path, stop = write_cell(folder, times), threading.Event()
    with Rig(folder, f"scale{times}") as rig, private_node(rig.namespace) as node:
        rig.stop_recording()
        rig.plant.silent = {"camera", "plc"}
        conveyor = threading.Thread(target=convey, args=(rig, load_cell(path), stop))
        conveyor.start()
        rig.callback(conveyor.join)
        rig.callback(stop.set)
        observer, start_s = Observer(node), time.perf_counter()
        rig.launch_nodes(path)
        observer.wait_until_ok()
        figures = {"start, until scene/ok": (time.perf_counter() - start_s) * 1e3}
        for name, (service, fields) in REQUESTS.items():
            figures[name] = np.median([observer.call_ms(service, f"scene/{name}", **fields) for _ in range(TRIES)])
        stop.set()  # So that each revision is the answer to one PackML state.
        observer.rest(3.0)
        observer.ready_the_nest()
        figures["PackML to applied revision"] = np.median([observer.applied_ms() for _ in range(TRIES)])
    return figures


def ratios(folder):
    if EMULATED:  # The nodes fall behind the large cell's TF, so scene/ok rightly stays false.
        lacks("the ten-times cell through ROS needs a ROS that is not emulated")
        return
    usual, large = (milliseconds(folder / str(times), times) for times in (1, 10))
    for name, usual_ms in usual.items():
        detail = f"{usual_ms:.1f} ms, then {large[name]:.1f} ms"
        yield Ratio(f"nodes: {name}, ten times the cell", 12 * usual_ms / large[name], 1.0, detail)


if __name__ == "__main__":
    print_ratios(ratios)
