# The example with most of the other keys that the release had.
extends: cell.yaml
name: Line
controller: {runtime: any}
world_frame: line
margin_mm: 0.5
defaults: {max_age_s: 0.8, min_confidence: 0.2, pose_error_mm: 0.25, translation_threshold_mm: 0.2}
topics: {joint_states: [joint_states, nest/joint_states], detections: [left/detections, right/detections]}
ignored_detections: [glove]
allowed_contacts: [[robot1__base, cable]]
planners:
- {name: fast, robot: robot1}
- {name: moveit, backend: moveit, namespace: /arm, foreign_objects: [lamp]}
modules:
- {instance: robot1, joint_prefix: arm_, max_joint_speed: 2, max_age_s: 0.2, srdf: arm.srdf, tool: gripper1}
- instance: nest1
  signals: [open]
  holds_position: true
  reset_runs: unclamp
  watchdog_s: 2
  joint_names: {jaw_left: left}
  evidence: [{when: open == true, joint: jaw_left, proves: [0, 0.5], units: mm}]
- instance: lift1
  module: org.example.lift@1.0.0
  mount: {station: [-200, 300], pose: {xyz_mm: [-200, 300, 0], rpy_deg: [0, 0, 90]}}
  address: {ethercat_position: 3}
carrier:
  instance: pallet1
  type: org.example.pallet@1.0.0
  located_on: lift1
  entry_mm: {travel: -100, lift: -12}
  transit_mm: {travel: -20, lift: 0}
part: {id: block, features: {hole: {xyz_mm: [5, 5, 0], diameter_mm: 3}}}
packml_sources:
- topic: /gripper/state
  type: std_msgs/msg/Int32
  codes: standard
  watchdog_s: 1
  modules: {gripper1: {always_runs: grip}}
scene_binding:
  rigid_objects:
  - entity_id: cable
    collision_role: static
    geometry: [{shape: sphere, radius: 20, units: mm}]
    pose: {xyz_mm: [-90, 0, 30]}
  - &bolt {entity_id: bolt1, pool: bolt, collision_role: dynamic, geometry: [{shape: cylinder, radius: 4, length: 30, units: mm}]}
  - {<<: *bolt, entity_id: bolt2}
  - entity_id: cart
    collision_role: dynamic
    geometry: [{shape: box, size: [0.3, 0.3, 0.5], units: m}]
    pose_topic: cart/pose
    max_speed_mm_s: 100
    nominal_pose: {xyz_mm: [1500, 0, 0]}
    region: [{shape: box, size: [1, 1, 1], units: m, pose: {xyz: [1.5, 0, 0]}}]
    affordances: [{entity_id: cart_top, kind: support_surface, native_name: top}]
