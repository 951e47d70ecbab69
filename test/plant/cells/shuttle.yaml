# Two arms pass a part round, by a shuttle and a stand.
kind: cell
id: org.example.shuttle-cell
base: {module: org.example.floor@1.0.0}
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
      attaches: [part]
      settles_within: [{joint: finger_left, range: [7.9, 8.1], units: mm}]
    release:
      releases: [part]
- instance: robot2
  module: org.example.arm@1.0.0
  mount: {pose: {xyz_mm: [1100, 0, 0], rpy_deg: [0, 0, 180]}}
- instance: gripper2
  module: org.example.gripper@1.0.0
  mount: {on: robot2.tool0}
  watchdog_s: 0.5
  capabilities:
    grip:
      attaches: [part]
      settles_within: [{joint: finger_left, range: [7.9, 8.1], units: mm}]
    release:
      releases: [part]
- instance: stand1
  module: org.example.stand@1.0.0
  mount: {pose: {xyz_mm: [550, 100, 0]}}
- instance: shuttle1
  module: org.example.shuttle@1.0.0
  mount: {pose: {xyz_mm: [400, -250, 0]}}
  watchdog_s: 0.5
  evidence:
  - {when: at_near == true, joint: travel, proves: [0, 0.5], units: mm}
  - {when: at_far == true, joint: travel, proves: [299.5, 300], units: mm}

scene_binding:
  contract_id: shuttle_v1
  registry_id: shuttle
  rigid_objects:
  - entity_id: part
    aliases: [block]
    collision_role: dynamic
    geometry: [{shape: box, size: [34, 34, 50], units: mm}]
    rests_on: [stand1, shuttle1]
