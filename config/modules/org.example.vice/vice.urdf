<?xml version="1.0"?>
<!-- Two jaws that close on the middle, 50 mm apart when open. -->
<robot name="vice">
  <link name="bed">
    <collision><origin xyz="0 0 0.02"/><geometry><box size="0.14 0.1 0.04"/></geometry></collision>
  </link>
  <link name="front_jaw">
    <collision><geometry><box size="0.02 0.08 0.02"/></geometry></collision>
  </link>
  <link name="back_jaw">
    <collision><geometry><box size="0.02 0.08 0.02"/></geometry></collision>
  </link>

  <joint name="jaw" type="prismatic">
    <parent link="bed"/><child link="front_jaw"/><origin xyz="-0.035 0 0.051"/><axis xyz="1 0 0"/>
    <limit lower="0" upper="0.01" effort="3000" velocity="0.05"/>
  </joint>
  <joint name="back_jaw" type="prismatic">
    <parent link="bed"/><child link="back_jaw"/><origin xyz="0.035 0 0.051"/><axis xyz="-1 0 0"/>
    <limit lower="0" upper="0.01" effort="3000" velocity="0.05"/>
    <mimic joint="jaw"/>
  </joint>
</robot>
