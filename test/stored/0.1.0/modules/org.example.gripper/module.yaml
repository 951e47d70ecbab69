ocm_version: "1.1"
id: org.example.gripper
revision: 1.0.0
kind: end_effector
license: Apache-2.0
mechanical:
  geometry:
    collision_source: authored
    urdf_fragment: gripper.urdf
    collision: gripper.urdf
  frames:
    tcp: {xyz_mm: [0, 0, 110]}
comms:
  protocol: io-link
  signals:
  - {name: gripped, direction: input, type: bool}
capabilities:
- name: grip
  summary: Close the fingers until they meet the part.
  postconditions: [gripped == true]
  actuates:
  - {joint: finger_left, to: 10, units: mm}
  nominal_duration_s: 0.3
  timeout_s: 2.0
  on_timeout: hold
- name: release
  summary: Open the fingers.
  postconditions: [gripped == false]
  actuates:
  - {joint: finger_left, to: 0, units: mm}
  nominal_duration_s: 0.3
  timeout_s: 2.0
  on_timeout: hold
state_machine: {model: packml, abort_safe: true}
