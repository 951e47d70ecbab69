<?xml version="1.0"?>
<!-- Six axes with a spherical wrist. With every joint at zero it stands upright. -->
<robot name="arm">
  <link name="base">
    <collision><origin xyz="0 0 0.05"/><geometry><cylinder radius="0.09" length="0.1"/></geometry></collision>
  </link>
  <link name="shoulder">
    <collision><origin xyz="0 0 0.1"/><geometry><cylinder radius="0.07" length="0.2"/></geometry></collision>
  </link>
  <link name="upper_arm">
    <collision><origin xyz="0 0 0.2"/><geometry><box size="0.08 0.09 0.46"/></geometry></collision>
  </link>
  <link name="forearm">
    <collision><origin xyz="0 0 0.08"/><geometry><cylinder radius="0.04" length="0.24"/></geometry></collision>
  </link>
  <link name="wrist1">
    <collision><origin xyz="0 0 0.085"/><geometry><cylinder radius="0.035" length="0.17"/></geometry></collision>
  </link>
  <link name="wrist2">
    <collision><origin xyz="0 0 0.025"/><geometry><cylinder radius="0.03" length="0.09"/></geometry></collision>
  </link>
  <link name="flange">
    <collision><origin xyz="0 0 0.01"/><geometry><cylinder radius="0.03" length="0.02"/></geometry></collision>
  </link>
  <link name="tool0"/>

  <joint name="joint1" type="revolute">
    <parent link="base"/><child link="shoulder"/><origin xyz="0 0 0.1"/><axis xyz="0 0 1"/>
    <limit lower="-3.05" upper="3.05" effort="100" velocity="2"/>
  </joint>
  <joint name="joint2" type="revolute">
    <parent link="shoulder"/><child link="upper_arm"/><origin xyz="0 0 0.15"/><axis xyz="0 1 0"/>
    <limit lower="-1.75" upper="1.75" effort="100" velocity="2"/>
  </joint>
  <joint name="joint3" type="revolute">
    <parent link="upper_arm"/><child link="forearm"/><origin xyz="0 0 0.4"/><axis xyz="0 1 0"/>
    <limit lower="-2.5" upper="2.5" effort="100" velocity="2"/>
  </joint>
  <joint name="joint4" type="revolute">
    <parent link="forearm"/><child link="wrist1"/><origin xyz="0 0 0.2"/><axis xyz="0 0 1"/>
    <limit lower="-3.05" upper="3.05" effort="100" velocity="2"/>
  </joint>
  <joint name="joint5" type="revolute">
    <parent link="wrist1"/><child link="wrist2"/><origin xyz="0 0 0.15"/><axis xyz="0 1 0"/>
    <limit lower="-2.0" upper="2.0" effort="100" velocity="2"/>
  </joint>
  <joint name="joint6" type="revolute">
    <parent link="wrist2"/><child link="flange"/><origin xyz="0 0 0.07"/><axis xyz="0 0 1"/>
    <limit lower="-3.05" upper="3.05" effort="100" velocity="2"/>
  </joint>
  <joint name="tool_mount" type="fixed">
    <parent link="flange"/><child link="tool0"/><origin xyz="0 0 0.02"/>
  </joint>
</robot>
