"""The `plan` and `part` keys of a cell file."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from cell_scene.cell.files.entry import Entry, Judged, Name, Number, Unread, Vector, WaryEntry, fault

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
    """Straight lines in joint space from where the robot stands, in radians and metres."""

    joints: tuple[Name, ...] | None = Field(
        default=None, min_length=1, description="By default all, from the base outwards."
    )
    path: tuple[tuple[Number, ...], ...] = Field(min_length=1)


class StepEntry(Entry):
    """One of: `module` and `op`; `module` and `move`; a `sequence`, run once or for each item."""

    step: str | None = Field(default=None, description="A label.")
    module: Name | None = None
    op: Name | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    at: Name | None = Field(default=None, description="part.features.NAME")
    move: MoveEntry | None = None
    sequence: "tuple[StepEntry, ...] | None" = None
    for_each: tuple[Name, ...] | None = Field(default=None, description="Each replaces ${item} in the sequence.")
    on_fail: Annotated["tuple[StepEntry, ...]", _ONE_OR_MANY] = Field(
        default=(), description="Its names are checked; its motion is not."
    )
    action: Name | None = Field(default=None, description="What the coordinator does without moving a module.")
    binds: Judged = None
    note: Unread = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        kinds = [key for key in ("op", "move", "sequence", "action") if getattr(self, key) is not None]
        if len(kinds) != 1:
            found = f"has {' and '.join(kinds)}" if kinds else "does nothing"
            raise fault(f"This step {found}.", "Give it one of `op`, `move` and `sequence`.")
        belongs = {"module": ("op", "move"), "at": ("op",), "params": ("op",), "for_each": ("sequence",)}
        for key in belongs.keys() & self.model_fields_set:
            if kinds[0] not in belongs[key]:
                raise fault(f"`{key}` means nothing beside `{kinds[0]}`.", "Remove it, or make it a step of its own.")
        if kinds[0] in belongs["module"] and self.module is None:
            raise fault("This step names no instance.", "Add `module:`.")
        return self
