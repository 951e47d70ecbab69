id: org.example.shuttle
revision: 1.0.0
kind: fixture
mechanical:
  geometry: {collision_source: derived, urdf_fragment: shuttle.urdf}
  structure:
  - {shape: box, size: [440, 60, 18], units: mm, pose: {xyz: [150, 0, 9]}}
  - {shape: box, link: carriage, size: [120, 120, 20], units: mm}
comms:
  protocol: discrete-io
  signals:
  - {name: at_near, direction: input, type: bool}
  - {name: at_far, direction: input, type: bool}
capabilities:
- name: advance
  postconditions: [at_far == true]
  actuates: [{joint: travel, to: 300, units: mm}]
  nominal_duration_s: 0.9
  timeout_s: 3.0
- name: retract
  postconditions: [at_near == true]
  actuates: [{joint: travel, to: 0, units: mm}]
  nominal_duration_s: 0.9
  timeout_s: 3.0
