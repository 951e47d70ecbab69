# The shuttle cell with a second part, a gate before each arm, and the permits in the PLC.
extends: shuttle.yaml
modules:
- instance: stand1
  mount: {pose: {xyz_mm: [300, 250, 0]}}
- instance: gripper2
  capabilities:
    grip: {attaches: [guest]}
    release: {releases: [guest]}

scene_binding:
  rigid_objects:
  - entity_id: guest
    collision_role: dynamic
    geometry: [{shape: box, size: [34, 34, 50], units: mm}]
    rests_on: shuttle1

gates:
- {robot: robot1, controller: arm1, name: gate1, tracking_error_mm: 1}
- {robot: robot2, controller: arm2, name: gate2, tracking_error_mm: 1}
plc_outputs:
- modbus: {host: 127.0.0.1}      # Never reached: the plant hands the words over itself.
  word: holding/0
  echo: holding/2
  bits: [gripper1.grip, gripper1.release, gripper2.grip, gripper2.release, shuttle1.advance, shuttle1.retract]
