id: org.example.belt
revision: 1.0.0
kind: fixture
mechanical:
  geometry: {collision_source: derived}
  structure:
  - {shape: box, size: [120, 500, 40], units: mm, pose: {xyz: [0, 0, 20]}}
comms:
  protocol: discrete-io
  signals:
  - {name: stopped, direction: input, type: bool}
capabilities:
- name: feed
  postconditions: [stopped == true]
  nominal_duration_s: 0.8
  timeout_s: 3.0
