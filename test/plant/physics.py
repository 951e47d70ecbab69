"""The true state of a cell, in MuJoCo."""

from math import cos, radians, sin

import mujoco
import numpy as np

from plant import machines
from plant.layouts import Layout

TICK_S = 0.05
SUBSTEPS = 10
_STEP_S = TICK_S / SUBSTEPS
_STIFF = 'solref="0.01 1" solimp="0.995 0.995 0.001"'
_GRIP_FORCE_N = 10
_PART_INERTIA_KG_M2 = 1e-3
"""Added to a part's own. At this coarse a step, a light part would chatter between the fingers."""
_YAW_SCATTER_RAD = radians(0.5)

type Touches = dict[tuple[str, str], float]
"""The greatest depth of each pair of bodies that met."""


def _mjcf(layout: Layout) -> str:
    arms = [machines.arm(name, arm.gripper, arm.base_x_m) for name, arm in layout.arms.items()]
    parts = [
        machines.blank(name, part.at) if part.is_blank else machines.part(name, part.size, part.at, part.mass_kg)
        for name, part in layout.parts.items()
    ]
    grippers = [arm.gripper for arm in layout.arms.values()]
    jaws = [(f"{gripper}__finger_left", f"{gripper}__finger_right") for gripper in grippers]
    jaws += [(f"{vice}__jaw", f"{vice}__back_jaw") for vice in layout.vices]
    equalities = [f'<joint joint1="{follower}" joint2="{leader}" {_STIFF}/>' for leader, follower in jaws]
    equalities += [
        f'<weld name="{gripper} {part}" body1="{gripper}__body" body2="{part}" active="false" {_STIFF}/>'
        for gripper in grippers
        for part in layout.parts
    ]
    limit = f'forcerange="-{_GRIP_FORCE_N} {_GRIP_FORCE_N}"'
    actuators = [f'<position joint="{leader}" kp="10000" kv="130" {limit}/>' for leader, _ in jaws]
    return f"""
    <mujoco>
      <compiler angle="radian"/>
      <option timestep="{_STEP_S}" cone="elliptic" impratio="10" tolerance="1e-12"/>
      <default><geom density="10" friction="0.6" {_STIFF}/></default>
      <worldbody>{layout.fixtures}{"".join(arms)}{"".join(parts)}</worldbody>
      <equality>{"".join(equalities)}</equality>
      <actuator>{"".join(actuators)}</actuator>
    </mujoco>"""


def _compile(layout: Layout) -> mujoco.MjModel:
    """Bodies that are bolted or jointed together do not collide. All others do."""
    spec = mujoco.MjSpec.from_string(_mjcf(layout))
    machine_bodies = [body for body in spec.bodies[1:] if body.name not in layout.parts]
    for body in machine_bodies:
        parent = "__base____origin" if body.parent.name == "world" else body.parent.name
        if parent != body.name:
            spec.add_exclude(bodyname1=parent, bodyname2=body.name)
    return spec.compile()


class Physics:
    """Axes follow their commands exactly. Fingers press with a limited force, and parts obey gravity and friction."""

    def __init__(self, layout: Layout, rng: np.random.Generator) -> None:
        self.layout = layout
        self.model = model = _compile(layout)
        self.data = mujoco.MjData(model)
        self.bodies = [model.body(index).name for index in range(model.nbody)]
        self._body_of_geom = [self.bodies[index] for index in model.geom_bodyid]
        joints = [model.joint(index) for index in range(model.njnt)]
        self._address = {joint.name: int(joint.qposadr[0]) for joint in joints}
        axes = [joint for joint in joints if joint.armature[0] == machines.AXIS_ARMATURE]
        fingers = [joints[index] for index in model.actuator_trnid[:, 0]]
        self._column = {joint.name: column for column, joint in enumerate([*axes, *fingers])}
        self._axis_positions = np.array([joint.qposadr[0] for joint in axes])
        self._axis_speeds = np.array([joint.dofadr[0] for joint in axes])
        self._commands = np.zeros(len(self._column))
        self._rewound = np.zeros(len(axes))
        self.cuts = 0
        self._trail = np.empty((SUBSTEPS, model.nq))
        self._set_up(rng)

    def position(self, joint: str) -> float:
        rewound = self._rewound[self._column[joint]] if joint in self.layout.belts else 0.0
        return float(self.data.qpos[self._address[joint]] + rewound)

    def positions_after(self, substep: int, joints: list[str]) -> list[float]:
        """As they were in the last tick."""
        return self._trail[substep, [self._address[joint] for joint in joints]].tolist()

    def pose(self, body: str) -> np.ndarray:
        """``world_from_body``."""
        index = self.bodies.index(body)
        pose = np.eye(4)
        pose[:3, :3] = self.data.xmat[index].reshape(3, 3)
        pose[:3, 3] = self.data.xpos[index]
        return pose

    def offset(self, body: str, other: str) -> np.ndarray:
        """Where ``other`` is in the frame of ``body``."""
        pose = self.pose(body)
        return (self.pose(other)[:3, 3] - pose[:3, 3]) @ pose[:3, :3]

    def falling_speed(self, part: str) -> float:
        return -float(self.data.joint(part).qvel[2])

    def gap(self, body: str, other: str) -> float:
        """Between the first solids of two bodies, up to 10 mm."""
        geoms = [self.model.body(name).geomadr[0] for name in (body, other)]
        return mujoco.mj_geomDistance(self.model, self.data, *geoms, 0.01, None)

    def hold(self, gripper: str, part: str) -> None:
        """A firm grip. MuJoCo's friction alone would let a part creep through the fingers on every curve."""
        weld = self.model.equality(f"{gripper} {part}")
        hand_from_part = np.linalg.inv(self.pose(f"{gripper}__body")) @ self.pose(part)
        turn = np.empty(4)
        mujoco.mju_mat2Quat(turn, hand_from_part[:3, :3].ravel())
        weld.data[:10] = [0, 0, 0, *hand_from_part[:3, 3], *turn]
        self.data.eq_active[weld.id] = True

    def cut(self, blank: str) -> None:
        """Shrinks its stock to nothing, inside the boss."""
        body = self.model.body(blank)
        self.model.geom_size[body.geomadr[0] + body.geomnum[0] - 1] = 0.001
        self.cuts += 1

    def let_go(self, gripper: str) -> None:
        for part in self.layout.parts:
            self.data.eq_active[self.model.equality(f"{gripper} {part}").id] = False

    def advance(self, targets: dict[str, np.ndarray]) -> Touches:
        """One tick. ``targets`` has a position at each substep for the joints that move."""
        model = self.model
        data = self.data
        before = self._commands
        commands = np.tile(before, (SUBSTEPS, 1))
        for joint, positions in targets.items():
            commands[:, self._column[joint]] = positions
        self._commands = commands[-1]
        count = len(self._axis_speeds)
        gain = model.dof_armature[self._axis_speeds] / _STEP_S
        geoms = []
        distances = []
        for substep, command in enumerate(commands):
            axes = command[:count] - self._rewound
            speeds = (axes - data.qpos[self._axis_positions]) / _STEP_S
            data.qfrc_applied[self._axis_speeds] = gain * (speeds - data.qvel[self._axis_speeds])
            data.ctrl = command[count:]
            mujoco.mj_step(model, data)
            self._trail[substep] = data.qpos
            geoms += data.contact.geom.tolist()
            distances += data.contact.dist.tolist()
        for belt in self.layout.belts:
            self._rewound[self._column[belt]] += data.qpos[self._address[belt]]
            data.qpos[self._address[belt]] = 0.0
        touches: Touches = {}
        for (first, second), distance in zip(geoms, distances, strict=True):
            pair = self._body_of_geom[first], self._body_of_geom[second]
            touches[pair] = max(touches.get(pair, 0.0), -distance)
        for dial in self.layout.dials:
            self._undo_drift(
                dial, np.diff(commands[:, self._column[dial]], prepend=before[self._column[dial]]), touches
            )
        mujoco.mj_kinematics(model, data)
        return touches

    def _undo_drift(self, dial: str, turns_rad: np.ndarray, touches: Touches) -> None:
        """Each substep takes a part along a tangent, which would put it 2 mm further out for each half turn."""
        top = self.bodies[self.model.joint(dial).bodyid[0]]
        centre = self.data.body(top).xpos[:2]
        for part in self.layout.parts:
            if (top, part) in touches or (part, top) in touches:
                place = self.data.joint(part).qpos
                place[:2] -= (place[:2] - centre) * (turns_rad**2).sum() / 2

    def _set_up(self, rng: np.random.Generator) -> None:
        start = {f"{stroke.actor}__{joint}": to for stroke in self.layout.homing for joint, to in stroke.to.items()}
        for name, arm in self.layout.arms.items():
            joints = [f"{name}__{joint}" for joint in machines.ARM_JOINTS]
            start |= zip(joints, machines.posture(arm.home, arm.base_x_m), strict=True)
        for joint, position in start.items():
            self.data.qpos[self._address[joint]] = position
            self._commands[self._column[joint]] = position
        for name, part in self.layout.parts.items():
            first = self.model.joint(name).dofadr[0]
            self.model.dof_armature[first + 3 : first + 6] = _PART_INERTIA_KG_M2
            place = self.data.joint(name).qpos
            place[:2] += rng.uniform(-part.scatter_m, part.scatter_m, 2)
            yaw = rng.uniform(-_YAW_SCATTER_RAD, _YAW_SCATTER_RAD)
            place[3:] = [cos(yaw / 2), 0, 0, sin(yaw / 2)]
        mujoco.mj_forward(self.model, self.data)
