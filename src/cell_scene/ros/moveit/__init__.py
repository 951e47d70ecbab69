"""The two ways to reach MoveIt: move_group's services, and moveit_py in this process."""
