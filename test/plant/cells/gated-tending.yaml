# The shipped tending cell, with a gate, a zone for the spindle, and the permits in the PLC.
extends: tending.yaml
modules:
- {instance: gripper1, watchdog_s: 0.5}
- {instance: machine1, watchdog_s: 0.5}
- {instance: vice1, watchdog_s: 0.5}
scene_binding:
  rigid_objects:
  - {entity_id: blank, pose_error_mm: 1}    # how exactly the tray is loaded

gates:
- {robot: robot1, controller: arm, name: gate, tracking_error_mm: 1}
zones:
- name: inside
  geometry: [{shape: box, size: [300, 340, 650], units: mm, pose: {xyz: [600, 0, 325]}}]
  required_by: [machine1.mill]
plc_outputs:
- modbus: {host: 127.0.0.1}      # Never reached: the plant hands the words over itself.
  word: holding/0
  echo: holding/2
  bits: [gripper1.grip, gripper1.release, vice1.clamp, vice1.unclamp, machine1.open_door, machine1.close_door, machine1.mill]
