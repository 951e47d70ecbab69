<?xml version="1.0"?>
<!-- Only the kinematics: the geometry is the structure in module.yaml. The door slides up. -->
<robot name="machine">
  <link name="housing"/>
  <link name="door"/>

  <joint name="door" type="prismatic">
    <parent link="housing"/><child link="door"/><origin xyz="-0.16 0 0.32"/><axis xyz="0 0 1"/>
    <limit lower="0" upper="0.62" effort="300" velocity="0.8"/>
  </joint>
</robot>
