"""Resolves the cell file's `packml_sources`."""

from types import MappingProxyType

from cell_scene.cell.files.packml_sources import (
    ModbusEntry,
    ModuleFieldsEntry,
    OpcUaEntry,
    PackMLSource,
    ReadingEntry,
    StrokeEntry,
)
from cell_scene.model.plc import FieldReading, ModbusServer, ModuleFields, OpcUaServer, PlcSource, Server, StrokeSigns


def plc_source_of(source: PackMLSource) -> PlcSource:
    return PlcSource(
        topic=source.topic,
        type=source.type,
        server=server_of(source.opcua, source.modbus),
        codes=source.codes or {},
        production_modes=source.production_modes,
        sequence=source.sequence,
        watchdog_s=source.patience_s,
        keep_alive=source.keep_alive,
        modules=MappingProxyType({name: _module_fields(source, module) for name, module in source.modules.items()}),
    )


def server_of(opcua: OpcUaEntry | None, modbus: ModbusEntry | None) -> Server | None:
    if modbus:
        return ModbusServer(modbus.host, modbus.port, modbus.device, modbus.poll_s)
    if opcua:
        security = opcua.security or ("Basic256Sha256" if opcua.credentials else "none")
        return OpcUaServer(opcua.url, opcua.unit, opcua.credentials, security, opcua.poll_s)
    return None


def _module_fields(source: PackMLSource, module: ModuleFieldsEntry) -> ModuleFields:
    return ModuleFields(
        state=source.state_of(module),
        mode=source.mode_of(module),
        cycle=module.cycle,
        capability=module.capability,
        step=source.step_of(module),
        numbers=module.numbers,
        always_runs=module.always_runs,
        strokes=MappingProxyType({name: _signs(stroke) for name, stroke in module.strokes.items()}),
        signals=MappingProxyType({name: _reading(reading) for name, reading in module.signals.items()}),
        addresses=tuple(source.addresses_of(module)),
    )


def _signs(stroke: StrokeEntry) -> StrokeSigns:
    valve = _reading(stroke.valve) if stroke.valve else None
    done = _reading(stroke.done) if stroke.done else None
    return StrokeSigns(stroke.steps, valve, stroke.done_steps, done)


def _reading(reading: ReadingEntry) -> FieldReading:
    return FieldReading(reading.field, reading.bit, reading.equals)
