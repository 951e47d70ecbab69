"""Bags of the example cell at work, with joint states at 125 Hz as a real arm sends them."""

import numpy as np
import yaml

from cell_scene.replay.simulation import simulate_cycle
from cell_scene.sources.joint_states import message_names, undriven_joints
from support import messages
from support.fed_cell import WALL_S

PERIOD_NS = 8_000_000
START_NS = messages.ns(WALL_S)


def picking_shift(cell, cycles):
    """The cell's plan, again and again. Its joint states are those of the simulation, sampled more finely."""
    recorded = []
    times_ns = []
    positions = []
    began_ns = START_NS
    for _ in range(cycles):
        for time_ns, topic, type_name, raw in simulate_cycle(cell, began_ns):
            if type_name == messages.JOINTS:
                times_ns.append(began_ns + time_ns)
                positions.append(messages.typestore().deserialize_cdr(raw, type_name).position)
            else:
                recorded.append((began_ns + time_ns, f"/{topic.lstrip('/')}", type_name, raw))
        began_ns = 2 * times_ns[-1] - times_ns[-2]
    fine_ns = np.arange(0, times_ns[-1] - START_NS, PERIOD_NS)
    path = np.transpose([np.interp(fine_ns, np.array(times_ns) - START_NS, joint) for joint in np.transpose(positions)])
    return sorted([*joint_states(cell, path), *recorded], key=lambda message: message[0])


def without_parts(path):
    """Rewrites a copy of the example's cell file so that it has its modules only."""
    cell = yaml.safe_load(path.read_text().replace("{on:", '{"on":'))
    del cell["plan"], cell["scene_binding"]
    for module in cell["modules"]:
        module.pop("capabilities", None)
    path.write_text(yaml.safe_dump(cell))
    return path


def joint_states(cell, path):
    """One for each row of the path, which has a column for each of the robot's joints."""
    names = [message_names(cell)[joint] for joint in undriven_joints(cell)]
    for step, position in enumerate(path):
        time_ns = START_NS + step * PERIOD_NS
        yield (
            time_ns,
            "/joint_states",
            messages.JOINTS,
            messages.joints(time_ns, dict(zip(names, position, strict=True))),
        )
