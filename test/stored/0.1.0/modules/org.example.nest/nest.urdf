<?xml version="1.0"?>
<!-- Only the kinematics: the geometry is derived from the components in module.yaml. -->
<robot name="nest">
  <link name="plate"/>
  <link name="jaw_left"/>
  <link name="jaw_right"/>

  <joint name="jaw_left" type="prismatic">
    <parent link="plate"/><child link="jaw_left"/><origin xyz="-0.036 0 0.0535"/><axis xyz="1 0 0"/>
    <limit lower="0" upper="0.006" effort="300" velocity="0.05"/>
  </joint>
  <joint name="jaw_right" type="prismatic">
    <parent link="plate"/><child link="jaw_right"/><origin xyz="0.036 0 0.0535"/><axis xyz="1 0 0"/>
    <limit lower="-0.006" upper="0" effort="300" velocity="0.05"/>
  </joint>
</robot>
