# An arm takes a part from a pallet, has a pneumatic nest clamp it, and puts it back.
ocm_version: "1.0"
kind: cell
id: org.example.cell
license: Apache-2.0

base: {module: org.example.table@1.0.0}

modules:
- instance: robot1
  module: org.example.arm@1.0.0
  mount: {pose: {xyz_mm: [0, 0, 0]}}
  joint_state: {joint2: 0.201507, joint3: 1.786757, joint5: 1.153329}

- instance: gripper1
  module: org.example.gripper@1.0.0
  mount: {on: robot1.tool0}
  capabilities:
    grip:
      attaches: [part]
      settles_within:            # the fingers stop on the 40 mm part, half way through their stroke
      - {joint: finger_left, range: [4.9, 5.1], units: mm}
    release:
      releases: [part]

- instance: nest1
  module: org.example.nest@1.0.0
  mount: {pose: {xyz_mm: [450, -200, 0]}}
  capabilities:
    clamp:
      touches: [part]
      settles_within:            # the soft jaws give, so they reach their stops
      - {joint: jaw_left, range: [6, 6], units: mm}
      - {joint: jaw_right, range: [-6, -6], units: mm}

scene_binding:
  contract_id: example_v1
  registry_id: example
  rigid_objects:
  - entity_id: pallet
    collision_role: dynamic
    geometry: [{shape: box, size: [300, 200, 30], units: mm}]
    frame: pallet_link           # tracked by TF
    nominal_pose: {xyz_mm: [450, 250, 15]}
    rests_on: __base__
  - entity_id: part              # seen by a camera, under its ID or its alias
    aliases: [block]
    collision_role: dynamic
    geometry: [{shape: box, size: [40, 40, 60], units: mm}]
    nominal_pose: {xyz_mm: [450, 250, 60]}
    rests_on: pallet

x-waypoints:                     # radians, joint1 to joint6; the tool points down
- &home [0.0, 0.201507, 1.786757, 0, 1.153329, 0.0]
- &over_pallet [0.507099, 0.603675, 1.572939, 0, 0.964979, 0.507099]
- &near_pallet [0.507099, 0.680652, 1.61045, 0, 0.850491, 0.507099]
- &at_pallet [0.507099, 0.768152, 1.630117, 0, 0.743323, 0.507099]
- &over_nest [-0.418224, 0.54354, 1.643718, 0, 0.954334, -0.418224]
- &near_nest [-0.418224, 0.622153, 1.684973, 0, 0.834467, -0.418224]
- &at_nest [-0.418224, 0.711944, 1.708373, 0, 0.721276, -0.418224]

plan:
- {step: reach for the part, module: robot1, move: {path: [*over_pallet, *near_pallet, *at_pallet]}}
- {module: gripper1, op: grip}
- {step: seat it, module: robot1, move: {path: [*near_pallet, *over_pallet, *over_nest, *near_nest, *at_nest]}}
- {module: gripper1, op: release}
- {step: stand clear, module: robot1, move: {path: [*near_nest, *over_nest]}}
- {module: nest1, op: clamp}
- {module: nest1, op: unclamp}
- {step: reach into the nest, module: robot1, move: {path: [*near_nest, *at_nest]}}
- {module: gripper1, op: grip}
- {step: put it back, module: robot1, move: {path: [*near_nest, *over_nest, *over_pallet, *near_pallet, *at_pallet]}}
- {module: gripper1, op: release}
- {step: go home, module: robot1, move: {path: [*near_pallet, *over_pallet, *home]}}
