"""A cell's plan as a flat list of checked steps, and the frames that its targets are in."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from cell_scene.geometry.poses import IDENTITY, Floats
from cell_scene.model.findings import Place


@dataclass(frozen=True, eq=False)
class Frame:
    """A named pose on a link, or in the world where ``link`` is None.

    parent: What the file places it on, for a frame of its `frames`; None for the world.
    """

    name: str
    link: str | None = None
    link_from_frame: Floats = field(default_factory=lambda: IDENTITY)
    parent: "Frame | None" = None


@dataclass(frozen=True, eq=False)
class Feature:
    """A place on the part. Its Z axis is the feature's normal, which points out of the part.

    link: The link that holds the `part_datum` frame. ``world_from_feature`` is for the initial state.
    """

    name: str
    link: str
    link_from_feature: Floats
    world_from_feature: Floats


@dataclass(frozen=True)
class ToolMotion:
    """How a robot brings a capability's ``frame`` to a step's feature, and away again. Directions are in that frame.

    clearance_m: What the tool keeps from other obstacles on its way in and out.
    """

    frame: str = "tcp"
    approach: tuple[float, ...] = (0.0, 0.0, 1.0)
    approach_m: float = 0.0
    approach_speed_m_s: float | None = None
    retreat: tuple[float, ...] = (0.0, 0.0, -1.0)
    retreat_m: float = 0.0
    clearance_m: float = 0.0


@dataclass(frozen=True, eq=False)
class Target:
    """Where a tool point is to go.

    frame_from_tool: Its pose in the frame. None if it moves by ``shift_m`` along the frame's axes, and does not turn.
    tool: The tool point. None for the `tcp` of the tool that is mounted at that step, or else the arm's tip.
    joints: Positions for joints that are not solved for, such as a rail's or a positioner's.
    near: Of several postures that reach it, the one nearest to these positions is taken.
    spins_freely: Any rotation about the tool point's Z axis will do.
    """

    frame: Frame
    frame_from_tool: Floats | None
    shift_m: Floats
    tool: Frame | None = None
    joints: Mapping[str, float] = field(default_factory=dict)
    near: Mapping[str, float] = field(default_factory=dict)
    spins_freely: bool = False


@dataclass(frozen=True, eq=False)
class _Step:
    """``number`` counts from 1 through the flattened plan. The steps of ``on_fail`` have their owner's."""

    number: int
    label: str
    place: Place
    instance: str
    on_fail: "tuple[Step, ...]" = field(default=(), kw_only=True)


@dataclass(frozen=True, eq=False)
class OpStep(_Step):
    """Runs a capability."""

    capability: str
    params: Mapping[str, object]
    at: Feature | None = None


@dataclass(frozen=True, eq=False)
class MoveStep(_Step):
    """Straight lines in joint space, from where the joints stand through each row of ``path`` (N, len(joints)).

    searches: If the line to its only waypoint is blocked, a way around is sought.
    """

    joints: tuple[str, ...]
    path: Floats
    searches: bool = False


@dataclass(frozen=True, eq=False)
class TargetStep(_Step):
    """Brings a tool point to a target: along a straight line in space, or else in joint space.

    speed_m_s: The most at which the tool point goes along its line.
    """

    target: Target
    is_straight: bool
    searches: bool = False
    speed_m_s: float | None = None


type Step = OpStep | MoveStep | TargetStep
