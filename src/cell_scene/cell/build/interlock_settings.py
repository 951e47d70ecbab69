"""Resolves the cell file's `gates`, `zones` and `plc_outputs`, and checks their names against the cell."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from cell_scene.cell.build.plc_sources import server_of
from cell_scene.cell.files.interlock_entries import GateEntry, PlcOutputEntry, ZoneEntry
from cell_scene.cell.shapes import shapes_of
from cell_scene.model.cell import Cell
from cell_scene.model.findings import Findings
from cell_scene.model.interlock import SCENE_OK, GateSettings, Zone, permit_signal, zone_signal
from cell_scene.model.plc import PlcOutput

_INVALID = "SCENE_INTERLOCK_INVALID"


def with_interlock(
    cell: Cell,
    gates: Sequence[GateEntry],
    zones: Sequence[ZoneEntry],
    outputs: Sequence[PlcOutputEntry],
    package_paths: Sequence[Path],
    findings: Findings,
) -> Cell:
    """The cell with its gates, zones and PLC outputs."""
    permits = [permit_signal(name, each) for name, instance in cell.instances.items() for each in instance.capabilities]
    signals = [*permits, *(zone_signal(zone.name) for zone in zones), SCENE_OK]
    return replace(
        cell,
        gates=_gates(cell, gates, findings),
        zones=_zones(zones, permits, package_paths, findings),
        plc_outputs=_outputs(outputs, signals, findings),
    )


def _gates(cell: Cell, entries: Sequence[GateEntry], findings: Findings) -> tuple[GateSettings, ...]:
    robots = [planner.robot for planner in cell.planners if planner.robot and cell.instances.get(planner.robot)]
    for index, entry in enumerate(entries):
        if entry.robot not in robots:
            findings.unknown(_INVALID, entry.place("robot"), "The cell has no planned robot", entry.robot, robots)
        for key in ("robot", "name", "controller"):
            if getattr(entry, key) in [getattr(earlier, key) for earlier in entries[:index]]:
                cause = f"Two gates have the {key} {getattr(entry, key)!r}."
                findings.add(_INVALID, entry.place(key), cause, "Give each robot one gate and one controller.")
        if entry.controller.lstrip("/") in [each.name for each in entries]:
            cause = f"{entry.controller!r} is a gate, and no controller."
            findings.add(_INVALID, entry.place("controller"), cause, "Give the gate another name than its controller.")
    return tuple(
        GateSettings(
            entry.name,
            entry.robot,
            entry.controller,
            entry.tracking_error_mm / 1000,
            entry.stopping_distance_mm / 1000,
            entry.wait_s,
        )
        for entry in entries
    )


def _zones(
    entries: Sequence[ZoneEntry], permits: Collection[str], package_paths: Sequence[Path], findings: Findings
) -> tuple[Zone, ...]:
    zones: dict[str, Zone] = {}
    for entry in entries:
        if entry.name in zones:
            findings.add(_INVALID, entry.place("name"), f"Two zones are named {entry.name!r}.", "Rename one.")
        for index, permit in enumerate(entry.required_by):
            if permit not in permits:
                place = entry.place("required_by", index)
                findings.unknown(_INVALID, place, "The cell has no capability", permit, permits)
        zones[entry.name] = Zone(entry.name, shapes_of(entry.geometry, findings, package_paths), entry.required_by)
    return tuple(zones.values())


def _outputs(entries: Sequence[PlcOutputEntry], signals: Collection[str], findings: Findings) -> tuple[PlcOutput, ...]:
    outputs = []
    taken: set[tuple[str, str]] = set()
    for entry in entries:
        server = server_of(entry.opcua, entry.modbus)
        assert server is not None
        for index, signal in enumerate(entry.bits):
            if signal not in signals:
                findings.unknown(_INVALID, entry.place("bits", index), "The cell has no signal", signal, signals)
        for key, address in (("word", entry.word), ("echo", entry.echo)):
            cells = _cells_at(address) if entry.modbus else {address}
            device = f"{server.name}/{entry.modbus.device}" if entry.modbus else server.name
            if not taken.isdisjoint(used := {(device, each) for each in cells}):
                cause = f"Another output uses {address} on {server.name}."
                findings.add(_INVALID, entry.place(key), cause, "Give each output a word and an echo of its own.")
            taken |= used
        outputs.append(PlcOutput(server, entry.word, entry.echo, entry.bits))
    return tuple(outputs)


def _cells_at(register: str) -> set[str]:
    table, _, number = register.partition("/")
    return {f"{table}/{int(number) + offset}" for offset in (0, 1)}
