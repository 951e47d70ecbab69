"""A small MuJoCo world: a cube above a table, a cabinet with a drawer, and a tool."""

import pytest

mujoco = pytest.importorskip("mujoco", reason="needs MuJoCo: pip install cell-scene[mujoco]")

MODEL = """
<mujoco>
  <asset><mesh name="tip" vertex="0 0 0  .05 0 0  0 .05 0  0 0 .05"/></asset>
  <worldbody>
    <body name="table"><geom type="box" size=".5 .5 .02"/></body>
    <body name="sim_cube" pos="0 0 .5"><freejoint name="free"/><geom type="box" size=".05 .05 .05"/></body>
    <body name="cabinet" pos="2 0 1">
      <geom type="box" size=".2 .2 .2" contype="0" conaffinity="0"/>
      <body name="tray" pos=".3 0 0"><joint name="slide" type="slide" axis="1 0 0"/><geom size=".05"/></body>
    </body>
    <body name="tool" pos="-2 0 1">
      <geom name="shaft" type="capsule" fromto="-.1 0 0 .1 0 0" size=".01"/>
      <body pos="0 0 .2"><geom type="mesh" mesh="tip"/></body>
    </body>
  </worldbody>
</mujoco>
"""


def simulate(envs=1):
    from cell_scene.registry.mujoco import MujocoSimulation

    model = mujoco.MjModel.from_xml_string(MODEL)
    return MujocoSimulation(model, [mujoco.MjData(model) for _ in range(envs)])
