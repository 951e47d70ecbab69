"""Carries messages between ROS 2 and the library: the nodes, a client for planners, and tools for a live cell."""
