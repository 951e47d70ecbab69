# An arm takes like parts from the front of an indexing belt to its back.
kind: cell
id: org.example.belt-cell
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
      attaches: [block]
      settles_within: [{joint: finger_left, range: [7.9, 8.1], units: mm}]
    release:
      releases: [block]
- instance: belt1
  module: org.example.belt@1.0.0
  mount: {pose: {xyz_mm: [450, 0, 0]}}
  watchdog_s: 0.5

scene_binding:
  contract_id: belt_v1
  registry_id: belt
  rigid_objects:
  - &block
    entity_id: block_1
    pool: block
    collision_role: dynamic
    geometry: [{shape: box, size: [34, 34, 50], units: mm}]
    rests_on: belt1
    max_speed_mm_s: 200
    locked_when: belt1.stopped == true
  - {<<: *block, entity_id: block_2}
  - {<<: *block, entity_id: block_3}
