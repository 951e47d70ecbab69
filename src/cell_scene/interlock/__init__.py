"""May it move now? This needs no ROS and reads no clock."""
