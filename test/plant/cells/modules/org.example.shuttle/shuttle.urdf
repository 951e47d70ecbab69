<?xml version="1.0"?>
<robot name="shuttle">
  <link name="rail"/>
  <link name="carriage"/>
  <joint name="travel" type="prismatic">
    <parent link="rail"/><child link="carriage"/><origin xyz="0 0 0.03"/><axis xyz="1 0 0"/>
    <limit lower="0" upper="0.3" effort="100" velocity="0.6"/>
  </joint>
</robot>
