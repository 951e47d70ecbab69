<robot name="guard">
  <link name="frame">
    <collision><origin xyz="0 0 0"/><geometry><box size="0.02 0.02 0.6"/></geometry></collision>
  </link>
  <link name="door">
    <collision><origin xyz="0.12 0 0"/><geometry><box size="0.2 0.01 0.4"/></geometry></collision>
  </link>
  <joint name="door_joint" type="revolute">
    <parent link="frame"/><child link="door"/><origin xyz="0 0 0"/><axis xyz="0 0 1"/>
    <limit lower="0" upper="0.5" effort="1" velocity="1"/>
  </joint>
</robot>
