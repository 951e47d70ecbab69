# An arm works at a one-way index table, which has an encoder.
kind: cell
id: org.example.dial-cell
base: {module: org.example.table@1.0.0}
defaults:
  pose_error_mm: 1.75
  pose_error_deg: 0.87
unknown_obstacles: 4

modules:
- instance: robot1
  module: org.example.arm@1.0.0
  mount: {pose: {xyz_mm: [0, 0, 0]}}
- instance: gripper1
  module: org.example.gripper@1.0.0
  mount: {on: robot1.tool0}
  watchdog_s: 0.5
  capabilities:
    grip:
      attaches: [red, blue]
      settles_within: [{joint: finger_left, range: [7.9, 8.1], units: mm}]
    release:
      releases: [red, blue]
- instance: dial1
  module: org.example.dial@1.0.0
  mount: {pose: {xyz_mm: [500, 0, 0]}}
  measured_joints: [turn]
  turns: {turn: positive}
  watchdog_s: 0.5

scene_binding:
  contract_id: dial_v1
  registry_id: dial
  rigid_objects:
  - &block
    entity_id: red
    collision_role: dynamic
    geometry: [{shape: box, size: [34, 34, 50], units: mm}]
    rests_on: dial1
  - {<<: *block, entity_id: blue}
