<?xml version="1.0"?>
<robot name="dial">
  <link name="foot"/>
  <link name="top"/>
  <joint name="turn" type="continuous">
    <parent link="foot"/><child link="top"/><origin xyz="0 0 0.03"/><axis xyz="0 0 1"/>
    <limit effort="100" velocity="3.5"/>
  </joint>
</robot>
