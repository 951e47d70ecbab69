# The cell in which every back end is tried. It has each kind of shape, of motion and of object.
id: conformance.cell
modules:
- instance: arm
  module: conformance.arm@1.0.0
  mount: {pose: {xyz_mm: [0, 0, 0]}}
  joint_state: {joint3: 1.5707963267948966, joint5: 1.5707963267948966}  # The tool points down, over the nest.
- {instance: hand, module: conformance.hand@1.0.0, mount: {on: arm.link6, pose: {xyz_mm: [0, 0, 20]}}}
- {instance: nest, module: conformance.nest@1.0.0, mount: {pose: {xyz_mm: [400, 0, 250]}}}
- {instance: guard, module: conformance.guard@1.0.0, mount: {pose: {xyz_mm: [-600, 0, 300]}}}
planners:
- {robot: arm, foreign_objects: [octomap_floor]}
defaults: {pose_error_mm: 0, max_speed_mm_s: 0}
scene_binding:
  contract_id: conformance_v1
  registry_id: conformance
  rigid_objects:
  - entity_id: post
    collision_role: static
    geometry: [{shape: cylinder, radius: 30, length: 500, units: mm}]
    pose: {xyz_mm: [0, -600, 250]}
  - entity_id: pallet
    collision_role: dynamic
    geometry: [{shape: box, size: [300, 200, 40], units: mm}]
    nominal_pose: {xyz_mm: [0, 450, 200]}
    region: [{shape: box, size: [800, 300, 100], units: mm, pose: {xyz: [0, 450, 200]}}]
  - entity_id: part
    collision_role: dynamic
    geometry: [{shape: box, size: [12, 12, 30], units: mm}]
    nominal_pose: {xyz_mm: [0, 450, 235]}
    rests_on: pallet
  - entity_id: tray
    collision_role: static
    geometry: [{shape: mesh, path: tray.obj}]
    pose: {xyz_mm: [800, 500, 100], rpy_deg: [0, 0, 17]}
  - entity_id: ball
    collision_role: dynamic
    geometry:
    - {shape: sphere, radius: 20, units: mm, pose: {xyz: [100, 0, 0]}}
    - {shape: box, size: [10, 20, 30], units: mm}
    nominal_pose: {xyz_mm: [800, -500, 100]}
