"""Cells and bags with something to see."""

from cell_scene.cell.load import load_cell
from cell_scene.replay.bags.storage import absolute
from cell_scene.replay.simulation import simulate_cycle
from support.bags import write_bag
from support.cells import CellFiles, binding, copy_example, edit, placed, pose, rigid_object

START_NS = 1_700_000_000 * 10**9


def crashing_example(folder):
    """The nest stands 8 mm off, so the fingers and the part hit its jaws."""
    return edit(copy_example(folder), "[450, -200, 0]", "[458, -200, 0]")


def crashing_gantry(folder, part="part", alias="block", step="go down"):
    """Step 1 clamps; step 2 lowers a probe, 46 mm wide, between jaws that are 40 mm apart."""
    files = CellFiles(folder)
    return files.cell(
        id=step,
        modules=[placed("robot1", files.gantry(), joint_state={"z": 0.2}), placed("nest1", files.nest())],
        scene_binding=binding(rigid_object(part, aliases=[alias], frame="tag", nominal_pose=pose((200, 0, 20)))),
        plan=[
            {"module": "nest1", "op": "clamp"},
            {"step": step, "module": "robot1", "move": {"joints": ["z"], "path": [[0.03]]}},
        ],
    )


def protruding_cell(folder):
    """Two of one module, whose 40 mm component CY1 stands 15 mm out of the top of a 100 mm authored cube."""
    files = CellFiles(folder)
    cube = '<link name="body"><collision><geometry><box size="0.1 0.1 0.1"/></geometry></collision></link>'
    component = {"refdes": "CY1", "ref": files.component("cylinder"), "pose": pose((0, 0, 45))}
    module = files.module(
        "press", cube, source="authored", geometry={"collision": "fragment.urdf"}, components=[component]
    )
    return files.cell(modules=[placed("press1", module), placed("press2", module, (300, 0, 0))])


def record(cell_file, bag, cycles=1, keep=lambda time_s, topic: True):
    """The plan as its drivers would report it. ``keep`` may silence a topic for a while."""
    cell, messages, start_ns = load_cell(cell_file), [], START_NS
    for _ in range(cycles):
        for time_ns, topic, type_name, raw in simulate_cycle(cell, start_ns):
            if keep((start_ns + time_ns - START_NS) / 1e9, topic):
                messages.append((start_ns + time_ns, absolute(topic), type_name, raw))
        start_ns += time_ns + 50_000_000
    return write_bag(bag, messages)
