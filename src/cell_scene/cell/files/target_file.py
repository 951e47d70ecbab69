"""The `frames` and `postures` keys of a cell file, and where a `ptp` or a `lin` goes."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from cell_scene.cell.files.entry import Entry, Name, Number, Positive, Vector, fault
from cell_scene.cell.files.geometry import PoseEntry
from cell_scene.geometry.poses import Floats

_ZERO = (0.0, 0.0, 0.0)
_LoopValue = Annotated[str, Field(pattern=r"^\$\{.+\}$")]


def varying(kind: Any) -> Any:
    """That kind of value, or a loop's ``${item}``, which is judged once it is filled in."""

    def validate(value: object, handler: ValidatorFunctionWrapHandler) -> object:
        return value if isinstance(value, str) and value.startswith("${") else handler(value)

    return Annotated[kind, WrapValidator(validate, json_schema_input_type=kind | _LoopValue)]


def _list_or_mapping(value: object, handler: ValidatorFunctionWrapHandler) -> object:
    if not isinstance(value, list | dict) and not str(value).startswith("${"):
        raise fault("This is neither a list of positions nor a mapping from joints to positions.", "Write one of them.")
    return handler(value)


VaryingNumber: Any = varying(Number)
VaryingVector: Any = varying(Annotated[tuple[VaryingNumber, ...], Field(min_length=3, max_length=3)])
_Positions = Annotated[
    Any, WrapValidator(_list_or_mapping, json_schema_input_type=list[float | str] | dict[str, float | str] | _LoopValue)
]


class OffsetEntry(Entry):
    """Millimetres, and fixed-axis roll, pitch and yaw in degrees."""

    xyz_mm: Vector = _ZERO
    rpy_deg: Vector = _ZERO

    def matrix(self) -> Floats:
        return PoseEntry.model_construct(xyz_mm=self.xyz_mm, rpy_deg=self.rpy_deg).matrix()


class NamedFrameEntry(OffsetEntry):
    parent: Name | None = Field(
        default=None, description="Another frame, INSTANCE.LINK or INSTANCE.FRAME. By default the world."
    )


class PostureEntry(Entry):
    """Lists go through the robot's joints from the base outwards. Mappings may also name INSTANCE.JOINT."""

    deg: _Positions = Field(default=None, description="Of joints that turn.")
    mm: _Positions = Field(default=None, description="Of joints that slide.")

    @property
    def is_posture(self) -> bool:
        return self.model_fields_set <= {"deg", "mm"}


class TargetEntry(PostureEntry):
    """A pose of the tool point, a shift of it, or a posture. Beside a pose, `deg` and `mm` set a rail or the like."""

    frame: Name | None = Field(
        default=None, description="A frame, a slot, INSTANCE.LINK or INSTANCE.FRAME. By default the world."
    )
    xyz_mm: VaryingVector = Field(default=None, description="In the frame; by default its origin.")
    rpy_deg: VaryingVector = Field(default=None, description="In the frame; by default along its axes.")
    offset_mm: VaryingVector = Field(default=None, description="Added to `xyz_mm`.")
    by_mm: VaryingVector = Field(default=None, description="From where the tool is, along the frame's axes.")
    tool: Name | None = Field(default=None, description="The tool point, named like a frame. By default the `tcp`.")
    near: Name | None = Field(default=None, description="A posture that picks the arm's configuration for a `ptp`.")
    spin: Literal["fixed", "free"] = Field(default="fixed", description="About the tool point's Z axis.")
    speed_mm_s: varying(Positive) = Field(  # type: ignore[valid-type]
        default=None, description="The most at which the tool point goes along a `lin`."
    )

    @model_validator(mode="after")
    def _says_where_once(self) -> Self:
        given = {key for key in self.model_fields_set if getattr(self, key) is not None}
        if "by_mm" in given and (clash := given & {"xyz_mm", "rpy_deg", "offset_mm"}):
            raise fault(f"`by_mm` is from where the tool is, so `{min(clash)}` means nothing.", "Keep one of the two.")
        places = {"deg", "mm"} if self.is_posture else {"frame", "xyz_mm", "by_mm"}
        if not given & places and not self.damaged:
            raise fault("This does not say where to go.", "Give it a `frame`, `xyz_mm`, `by_mm`, or `deg` alone.")
        return self


def _name_or_target(value: object, handler: ValidatorFunctionWrapHandler) -> object:
    return value if isinstance(value, str) and value else handler(value)


NameOrTarget = Annotated[TargetEntry, WrapValidator(_name_or_target, json_schema_input_type=TargetEntry | str)]
"""After validation, a name is still a string."""
