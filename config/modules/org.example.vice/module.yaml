# A self-centring vice.
ocm_version: "1.1"
id: org.example.vice
revision: 1.0.0
kind: fixture
license: Apache-2.0
mechanical:
  geometry:
    collision_source: authored
    urdf_fragment: vice.urdf
    collision: vice.urdf
comms:
  protocol: discrete-io
  signals:
  - {name: clamped, direction: input, type: bool}
capabilities:
- name: clamp
  summary: Close the jaws until they meet the part.
  postconditions: [clamped == true]
  actuates:
  - {joint: jaw, to: 10, units: mm}
  nominal_duration_s: 0.5
  timeout_s: 3.0
  on_timeout: hold
- name: unclamp
  summary: Open the jaws.
  postconditions: [clamped == false]
  actuates:
  - {joint: jaw, to: 0, units: mm}
  nominal_duration_s: 0.5
  timeout_s: 3.0
  on_timeout: hold
state_machine: {model: packml, abort_safe: true}
