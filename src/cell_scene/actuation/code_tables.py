"""The numberings of PackML's states that are in use. They disagree: 2 is STOPPED in two, and EXECUTE in the third."""

from collections.abc import Mapping

from cell_scene.actuation.packml import State
from cell_scene.model.plc import PlcSource

STANDARD = {state.value: state for state in State}

# ros-industrial's packml_msgs. Its 0 (UNDEFINED) and 1 (OFF) are no PackML states.
PACKML_MSGS = {code: State(code) for code in range(2, 12)} | {
    100: State.RESETTING,
    101: State.SUSPENDING,
    102: State.UNSUSPENDING,
    103: State.CLEARING,
    104: State.UNHOLDING,
    105: State.COMPLETING,
    106: State.COMPLETE,
}

# OCM's coordinator: the codes of a run and of an abort. Its higher ones count as unknown.
OCM = dict(
    enumerate(
        (State.IDLE, State.STARTING, State.EXECUTE, State.COMPLETING, State.COMPLETE, State.ABORTING, State.ABORTED)
    )
)

# The OPC UA client turns the nested machines of OPC 30050 into standard codes.
_TABLES = {"standard": STANDARD, "packml_msgs": PACKML_MSGS, "ocm": OCM, "opc30050": STANDARD}


def state_table(source: PlcSource) -> Mapping[int, State]:
    if isinstance(source.codes, str):
        return _TABLES[source.codes]
    return {code: State[name.upper()] for code, name in source.codes.items()}
