<robot name="hand">
  <link name="palm">
    <collision><origin xyz="0 0 0.03"/><geometry><box size="0.04 0.04 0.06"/></geometry></collision>
  </link>
  <link name="left">
    <collision><origin xyz="0 0 0.03"/><geometry><box size="0.02 0.004 0.06"/></geometry></collision>
  </link>
  <link name="right">
    <collision><origin xyz="0 0 0.03"/><geometry><box size="0.02 0.004 0.06"/></geometry></collision>
  </link>
  <joint name="left_joint" type="prismatic">
    <parent link="palm"/><child link="left"/><origin xyz="0 -0.018 0.06"/><axis xyz="0 1 0"/>
    <limit lower="0" upper="0.01" effort="1" velocity="1"/>
  </joint>
  <joint name="right_joint" type="prismatic">
    <parent link="palm"/><child link="right"/><origin xyz="0 0.018 0.06"/><axis xyz="0 1 0"/>
    <limit lower="-0.01" upper="0" effort="1" velocity="1"/><mimic joint="left_joint" multiplier="-1"/>
  </joint>
</robot>
