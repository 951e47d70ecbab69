"""The `plan` and `part` keys of a cell file."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from cell_scene.cell.files.entry import Entry, Judged, Name, Unread, Vector, WaryEntry, fault
from cell_scene.cell.files.target_file import NameOrTarget, VaryingNumber, varying

_ONE_OR_MANY = BeforeValidator(
    lambda value: [value] if isinstance(value, dict) else value, json_schema_input_type=list[Any] | dict[str, Any]
)


class FeatureEntry(WaryEntry):
    """In the `part_datum` frame."""

    xyz_mm: Vector | None = None
    normal: Vector = (0.0, 0.0, 1.0)


class PartEntry(WaryEntry):
    features: dict[str, FeatureEntry] = Field(default_factory=dict)
    seated_in: Name | None = Field(
        default=None, description="The instance whose `part_datum` counts, if several have one."
    )


class MoveEntry(Entry):
    """Straight lines in joint space from where the robot stands."""

    joints: tuple[Name, ...] | None = Field(
        default=None, min_length=1, description="By default all, from the base outwards. A rail's is INSTANCE.JOINT."
    )
    path: tuple[varying(tuple[VaryingNumber, ...]), ...] = Field(min_length=1)  # type: ignore[valid-type]
    units: Literal["rad", "deg"] = Field(default="rad", description="Radians and metres, or degrees and millimetres.")


def _name_or_items(value: object, handler: ValidatorFunctionWrapHandler) -> object:
    return value if isinstance(value, str) and value else handler(value)


_LoopItems = Annotated[tuple[Any, ...], WrapValidator(_name_or_items, json_schema_input_type=list[Any] | str)]
_KINDS = ("op", "move", "ptp", "lin", "sequence", "action")
_KINDS_BY_KEY = {
    "module": ("op", "move", "ptp", "lin"),
    "at": ("op",),
    "params": ("op",),
    "search": ("ptp",),
    "for_each": ("sequence",),
}


class StepEntry(Entry):
    """`module` with one of `op`, `ptp`, `lin` and `move`; or a `sequence`, run once or for each item."""

    step: str | None = Field(default=None, description="A label.")
    module: Name | None = None
    op: Name | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    at: Name | None = Field(default=None, description="part.features.NAME")
    move: MoveEntry | None = None
    ptp: NameOrTarget | None = Field(default=None, description="In joint space, to a posture, a frame or a target.")
    lin: NameOrTarget | None = Field(default=None, description="Along a straight line, to a frame or a target.")
    search: bool = Field(default=False, description="Find a way around if the `ptp` is blocked.")
    sequence: "tuple[StepEntry, ...] | None" = None
    for_each: _LoopItems | None = Field(
        default=None, description="A tray, or a list. Each item replaces ${item}, or gives ${item.KEY}."
    )
    item_name: Name = Field(default="item", alias="as", description="Another name for the item, for loops in loops.")
    on_fail: Annotated["tuple[StepEntry, ...]", _ONE_OR_MANY] = Field(
        default=(), description="Checked from where a capability is cut short, or else from where the step ends."
    )
    action: Name | None = Field(default=None, description="What the coordinator does without moving a module.")
    binds: Judged = None
    note: Unread = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        kinds = [key for key in _KINDS if getattr(self, key) is not None]
        if len(kinds) != 1:
            found = f"has {' and '.join(kinds)}" if kinds else "does nothing"
            raise fault(f"This step {found}.", "Give it one of `op`, `ptp`, `lin`, `move` and `sequence`.")
        for key in sorted(_KINDS_BY_KEY.keys() & self.model_fields_set):
            if kinds[0] not in _KINDS_BY_KEY[key]:
                raise fault(f"`{key}` means nothing beside `{kinds[0]}`.", "Remove it, or make it a step of its own.")
        if "item_name" in self.model_fields_set and self.for_each is None:
            raise fault("`as` means nothing without `for_each`.", "Remove it.")
        if kinds[0] in _KINDS_BY_KEY["module"] and self.module is None:
            raise fault("This step names no instance.", "Add `module:`.")
        return self
