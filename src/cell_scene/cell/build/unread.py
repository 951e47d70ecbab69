"""Keys of a cell file that are accepted and have no effect as written.

One that could hide geometry or motion is refused, and of any other the user is told. Metadata passes in silence.
"""

from collections.abc import Mapping
from math import dist, hypot

from cell_scene.cell.build.placed import Placement, Placements
from cell_scene.cell.files.cell_file import BaseEntry, CarrierEntry, CellFile, InstanceEntry, Placed
from cell_scene.cell.files.located import Items
from cell_scene.cell.files.module_file import LocatedEntry
from cell_scene.cell.files.packml_sources import PackMLSource
from cell_scene.cell.units import UNITS
from cell_scene.geometry.poses import IDENTITY
from cell_scene.geometry.shapes import radius_of
from cell_scene.model.cell import Cell
from cell_scene.model.findings import Findings
from cell_scene.model.plan import OpStep
from cell_scene.registry import SceneCollisionRole

_BODY_KEYS = ("cad", "geometry", "mesh", "collision", "envelope", "shape", "size", "size_mm")


def judge_unread(file: CellFile, cell: Cell, placements: Placements, findings: Findings) -> None:
    """Adds a SCENE_KEY_IGNORED finding for each such key."""
    for placement in placements.placed.values():
        entry = placement.entry
        if isinstance(entry, Placed):
            _requirements(entry, placement, findings)
        if isinstance(entry, BaseEntry):
            _datum(entry, placement, findings)
        elif isinstance(entry, InstanceEntry):
            _calibration(entry, placement, findings)
            _mount(entry, file, findings)
            if placements.is_whole:
                _tool(entry, placements.placed, findings)
        elif isinstance(entry, CarrierEntry) and placement.host:
            _seating(entry, placements.placed[placement.host].module.manifest.mechanical.located, cell, findings)
    for source in file.packml_sources:
        _packml_source(source, findings)
    _tool_paths(cell, placements.placed, findings)
    _part(file, cell, findings)
    _objects(file, cell, findings)
    _settings(file, findings)


def _requirements(entry: Placed, placement: Placement, findings: Findings) -> None:
    needed = {name for capability in placement.module.capabilities.values() for name in capability.entry.requires}
    for name in entry.requires:
        if name not in needed and not placement.module.manifest.damaged:
            cause = f"No capability of {placement.name!r} requires {name!r}.{findings.suggest(name, needed)}"
            findings.ignored(entry.place("requires", name), cause, "Correct or remove it.", hides=False)


def _datum(entry: BaseEntry, placement: Placement, findings: Findings) -> None:
    """It is harmless as a name for the base's origin."""
    if entry.datum is None:
        return
    if not isinstance(entry.datum, str) or (placement.module.frames.get(entry.datum, IDENTITY) != IDENTITY).any():
        cause = "Poses count from the base's root link, and this `datum` is somewhere else."
        remedy = "Give each `mount.pose` from the root link, and write `datum: origin`."
        findings.ignored(entry.place("datum"), cause, remedy, hides=True)


def _calibration(entry: InstanceEntry, placement: Placement, findings: Findings) -> None:
    """A sensor's calibration file is about what it sees, and not about where its housing is."""
    if not entry.calibration:
        return
    if placement.module.kind == "sensor" and isinstance(entry.calibration, str):
        cause = f"The calibration of {entry.instance!r} is not read. What it sees is placed by TF alone."
        findings.ignored(entry.place("calibration"), cause, "Publish the calibrated frame on TF.", hides=False)
    else:
        cause = f"`calibration` is not read, so {entry.instance!r} would stand uncorrected."
        remedy = "Put the correction into its `mount.pose` or its URDF. Then write `calibration: null`, or remove it."
        findings.ignored(entry.place("calibration"), cause, remedy, hides=True)


def _mount(entry: InstanceEntry, file: CellFile, findings: Findings) -> None:
    mount = entry.mount
    if mount is None:
        return
    if mount.on is not None and mount.pose and file.ocm_version and (mount.pose.matrix() != IDENTITY).any():
        cause = f"This pose is an offset from {mount.on}. OCM's own tools ignore a `pose` beside `on`."
        findings.ignored(mount.place("pose"), cause, "Remove it if it is no such offset.", hides=False)
    if mount.station is not None and (mount.pose or mount.on is not None):
        position_mm = mount.pose.xyz_mm if mount.pose and mount.on is None else None
        if position_mm is None or not _is_at(mount.station, position_mm):
            cause = f"`station` is not read, and is not the X and Y at which {entry.instance!r} is placed."
            findings.ignored(mount.place("station"), cause, "Correct whichever is out of date.", hides=False)


def _is_at(station: object, position_mm: tuple[float, ...]) -> bool:
    """To the millimetre: a station is a hole of the grid, and a pose may have been measured."""
    if not isinstance(station, Items) or len(station) != 2:
        return False
    return all(isinstance(each, int | float) and abs(each) < 1e9 for each in station) and (
        dist(station, position_mm[:2]) < 1
    )


def _tool(entry: InstanceEntry, placed: Mapping[str, Placement], findings: Findings) -> None:
    """It is harmless if it names an instance that is mounted on this one, directly or through others."""
    if entry.tool is None:
        return
    carried = placed.get(str(entry.tool))
    while carried is not None and carried.host != entry.instance:
        carried = placed.get(carried.host or "")
    if carried is None:
        cause = f"`tool` mounts nothing, and no instance of that name is mounted on {entry.instance!r}."
        remedy = f"Add the tool as an instance with `mount: {{on: {entry.instance}.LINK}}`, or write `tool: null`."
        findings.ignored(entry.place("tool"), cause, remedy, hides=True)


def _seating(entry: CarrierEntry, located: LocatedEntry | None, cell: Cell, findings: Findings) -> None:
    """The host's tolerances are harmless once the margin covers them."""
    play = {
        freedom: tolerance.value * UNITS.get(tolerance.unit, 0.0)
        for constraint in (located.constraints if located else ())
        for freedom, tolerance in constraint.tolerance.items()
    }
    radius_m = radius_of(cell.shapes.get(cell.instances[entry.instance].root_link, ()))
    shift_m = hypot(*(play.get(axis, 0.0) for axis in "xyz"))
    turn_rad = sum(play.get(f"r{axis}", 0.0) for axis in "xyz")
    if (play_m := shift_m + turn_rad * radius_m) > cell.margin_m:
        cause = f"The tolerances of its seat let {entry.instance!r} stand {play_m * 1000:.2f} mm off, and pad nothing."
        findings.ignored(entry.place("located_on"), cause, "Set `margin_mm` to more than that.", hides=False)


def _packml_source(source: PackMLSource, findings: Findings) -> None:
    modules = source.modules.values()
    if source.damaged:
        return
    if "production_modes" in source.model_fields_set and not any(map(source.mode_of, modules)):
        cause = "No field holds the mode, so a manual mode, in which joints can be anywhere, would pass for production."
        findings.ignored(source.place("production_modes"), cause, "Give `mode`, or remove this.", hides=True)
    uses_steps = any(stroke.steps or stroke.done_steps for module in modules for stroke in module.strokes.values())
    for key in ("step", "sequence"):
        if getattr(source, key) and not uses_steps:
            cause = f"No stroke names a step, so `{key}` is not read."
            findings.ignored(source.place(key), cause, "Give a stroke `steps`, or remove this.", hides=False)


def _tool_paths(cell: Cell, placed: Mapping[str, Placement], findings: Findings) -> None:
    """A capability's `motion.path` is harmless until a step runs it."""
    for step in cell.plan:
        if not isinstance(step, OpStep) or step.instance not in placed:
            continue
        capability = placed[step.instance].module.capabilities.get(step.capability)
        if capability and capability.entry.motion and capability.entry.motion.path:
            cause = f"The `motion.path` of {step.capability!r} is not read, so the tool's way along it is not checked."
            remedy = "Write that way as moves, and run the capability without `at`."
            findings.ignored(step.place, cause, remedy, hides=step.at is not None)


def _part(file: CellFile, cell: Cell, findings: Findings) -> None:
    """Its body is harmless once the scene binding has an object under the part's `id`."""
    written = file.part.written
    key = next((key for key in _BODY_KEYS if written.get(key)), None)
    if key and str(written.get("id")) not in _detected_names(cell):
        cause = f"`part.{key}` is not read, so the part is no obstacle."
        remedy = "Add it to `scene_binding.rigid_objects`, with the part's `id` as its ID or an alias."
        findings.ignored(file.part.place(key), cause, remedy, hides=False)


def _objects(file: CellFile, cell: Cell, findings: Findings) -> None:
    for entry in file.scene_binding.owners if file.scene_binding else ():
        if entry.collision_role is SceneCollisionRole.STATIC and entry.max_speed_mm_s:
            cause = f"{entry.entity_id!r} has a speed, but a static obstacle is never padded for one."
            remedy = "Write `collision_role: dynamic`, or remove the speed."
            findings.ignored(entry.place("max_speed_mm_s"), cause, remedy, hides=True)
    known = _detected_names(cell)
    for row, name in enumerate(file.ignored_detections):
        if name in known:
            cause = f"{name!r} is an object of the cell, so its detections are not ignored."
            findings.ignored(file.place("ignored_detections", row), cause, "Remove one of the two.", hides=False)


def _detected_names(cell: Cell) -> set[str]:
    return {*cell.objects, *cell.registry.aliases, *(spec.pool for spec in cell.objects.values() if spec.pool)}


def _settings(file: CellFile, findings: Findings) -> None:
    if file.requires and file.requires.scene_contract and file.scene_binding is None and not file.lost("scene_binding"):
        cause = "The file requires a scene contract, and has no `scene_binding` to meet it."
        findings.ignored(file.requires.place("scene_contract"), cause, "Add one, or remove this.", hides=False)
    for planner in file.planners:
        if planner.namespace and planner.backend in ("tesseract", "curobo"):
            cause = f"The {planner.backend} back end calls no ROS service, so its `namespace` is not read."
            findings.ignored(planner.place("namespace"), cause, "Remove it, or correct `backend`.", hides=False)
