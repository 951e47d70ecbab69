<robot name="nest">
  <link name="base">
    <collision><origin xyz="0 0 0"/><geometry><box size="0.2 0.2 0.04"/></geometry></collision>
  </link>
  <link name="left">
    <collision><origin xyz="0 0 0"/><geometry><box size="0.06 0.02 0.04"/></geometry></collision>
  </link>
  <link name="right">
    <collision><origin xyz="0 0 0"/><geometry><box size="0.06 0.02 0.04"/></geometry></collision>
  </link>
  <joint name="left_joint" type="prismatic">
    <parent link="base"/><child link="left"/><origin xyz="0 -0.034 0.04"/><axis xyz="0 1 0"/>
    <limit lower="0" upper="0.006" effort="1" velocity="1"/>
  </joint>
  <joint name="right_joint" type="prismatic">
    <parent link="base"/><child link="right"/><origin xyz="0 0.034 0.04"/><axis xyz="0 1 0"/>
    <limit lower="-0.006" upper="0" effort="1" velocity="1"/>
  </joint>
</robot>
