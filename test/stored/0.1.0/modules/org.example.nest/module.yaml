# A pneumatic nest. Its jaws are 52 mm apart when open and 40 mm when clamped.
ocm_version: "1.1"
id: org.example.nest
revision: 1.0.0
kind: fixture
license: Apache-2.0
mechanical:
  geometry:
    collision_source: derived
    urdf_fragment: nest.urdf
  frames:
    part_datum: {xyz_mm: [0, 0, 40]}
  structure:
  - {id: plate, shape: box, size: [220, 160, 40], units: mm, pose: {xyz: [0, 0, 20]}}
  - {id: rod_left, link: jaw_left, shape: cylinder, radius: 5, length: 14, units: mm, pose: {xyz: [-17, 0, 0], rpy: [0, 90, 0]}}
  - {id: rod_right, link: jaw_right, shape: cylinder, radius: 5, length: 14, units: mm, pose: {xyz: [17, 0, 0], rpy: [0, 90, 0]}}
components:
- {refdes: CY1, ref: org.example.air-cylinder@1.0.0, pose: {xyz_mm: [-75, 0, 52]}}
- {refdes: CY2, ref: org.example.air-cylinder@1.0.0, pose: {xyz_mm: [75, 0, 52]}}
- {refdes: J1, ref: org.example.soft-jaw@1.0.0, link: jaw_left, pose: {xyz_mm: [0, 0, 0]}}
- {refdes: J2, ref: org.example.soft-jaw@1.0.0, link: jaw_right, pose: {xyz_mm: [0, 0, 0]}}
- {refdes: V1, ref: org.example.valve@1.0.0, pose: {xyz_mm: [85, -60, 50]}}
comms:
  protocol: discrete-io
  signals:
  - {name: clamped, direction: input, type: bool}
capabilities:
- name: clamp
  summary: Close both jaws on the part.
  preconditions: [clamped == false]
  postconditions: [clamped == true]
  actuates:
  - {joint: jaw_left, to: 6, units: mm}
  - {joint: jaw_right, to: -6, units: mm}
  nominal_duration_s: 0.6
  timeout_s: 3.0
  on_timeout: hold
- name: unclamp
  summary: Open both jaws.
  postconditions: [clamped == false]
  actuates:
  - {joint: jaw_left, to: 0, units: mm}
  - {joint: jaw_right, to: 0, units: mm}
  nominal_duration_s: 0.4
  timeout_s: 2.0
  on_timeout: hold
state_machine: {model: packml, abort_safe: true}
