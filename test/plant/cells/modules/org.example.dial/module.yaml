id: org.example.dial
revision: 1.0.0
kind: fixture
mechanical:
  geometry: {collision_source: derived, urdf_fragment: dial.urdf}
  structure:
  - {shape: cylinder, radius: 50, length: 18, units: mm, pose: {xyz: [0, 0, 9]}}
  - {shape: box, link: top, size: [260, 80, 20], units: mm}
capabilities:
- name: to_a
  actuates: [{joint: turn, to: 90, units: deg}]
  nominal_duration_s: 1.5
  timeout_s: 4.0
- name: to_b
  actuates: [{joint: turn, to: 270, units: deg}]
  nominal_duration_s: 1.5
  timeout_s: 4.0
