"""The planners that a cell names, or has by default."""

from cell_scene.cell.build.placed import Placements
from cell_scene.cell.files.cell_file import CellFile
from cell_scene.model.cell import Planner
from cell_scene.model.findings import Findings

BUILT_IN_BACKENDS = ("tesseract", "moveit", "moveit_py", "curobo")


def planners_of(file: CellFile, placements: Placements, findings: Findings) -> tuple[Planner, ...]:
    robots = [name for name, module in placements.modules.items() if module and module.kind == "robot"]
    if not file.planners:
        return tuple(Planner(robot, robot=robot) for robot in robots) or (Planner("scene"),)
    planners: dict[str, Planner] = {}
    for entry in file.planners:
        if entry.robot is not None:
            placements.check_name(entry.robot, "OCM_UNKNOWN_MODULE", entry.place("robot"), findings)
        elif len(robots) > 1:
            cause = f"The cell has {len(robots)} robots, and this planner does not say which it moves."
            findings.add("OCM_CELL_INVALID", entry.place(), cause, f"Add `robot: {robots[0]}`, or another.")
        if entry.backend not in BUILT_IN_BACKENDS:
            cause = f"{entry.backend!r} is not a built-in back end.{findings.suggest(entry.backend, BUILT_IN_BACKENDS)}"
            remedy = f"Use one of {', '.join(BUILT_IN_BACKENDS)}, or register yours before the nodes start."
            findings.add("SCENE_BACKEND_UNKNOWN", entry.place("backend"), cause, remedy)
        robot = entry.robot or next(iter(robots), None)
        name = entry.name or robot or entry.backend
        if name in planners:
            findings.add(
                "SCENE_NAME_CONFLICT",
                entry.place("name"),
                f"The planner name {name!r} is taken.",
                "Give each a `name`.",
            )
        planners[name] = Planner(name, entry.backend, robot, entry.foreign_objects, entry.namespace)
    return tuple(planners.values())
