# The shipped example, with what its integrator knows about the camera and the PLC.
extends: cell.yaml
defaults:
  pose_error_mm: 1.75            # 1 mm along each of three axes
  pose_error_deg: 0.87           # 0.5 degrees about each
unknown_obstacles: 4
modules:
- {instance: gripper1, watchdog_s: 0.5}
- {instance: nest1, watchdog_s: 0.5}
