<?xml version="1.0"?>
<!-- Two parallel fingers, 50 mm apart when open. -->
<robot name="gripper">
  <link name="body">
    <collision><origin xyz="0 0 0.03"/><geometry><box size="0.05 0.09 0.06"/></geometry></collision>
  </link>
  <link name="finger_left">
    <collision><origin xyz="0 0 0.03"/><geometry><box size="0.03 0.01 0.06"/></geometry></collision>
  </link>
  <link name="finger_right">
    <collision><origin xyz="0 0 0.03"/><geometry><box size="0.03 0.01 0.06"/></geometry></collision>
  </link>

  <joint name="finger_left" type="prismatic">
    <parent link="body"/><child link="finger_left"/><origin xyz="0 -0.03 0.06"/><axis xyz="0 1 0"/>
    <limit lower="0" upper="0.01" effort="100" velocity="0.1"/>
  </joint>
  <joint name="finger_right" type="prismatic">
    <parent link="body"/><child link="finger_right"/><origin xyz="0 0.03 0.06"/><axis xyz="0 -1 0"/>
    <limit lower="0" upper="0.01" effort="100" velocity="0.1"/>
    <mimic joint="finger_left"/>
  </joint>
</robot>
