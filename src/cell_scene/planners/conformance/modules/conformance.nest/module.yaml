id: conformance.nest
revision: 1.0.0
kind: fixture
mechanical:
  geometry: {collision_source: derived, urdf_fragment: nest.urdf}
capabilities:
- name: clamp
  timeout_s: 5
  actuates: [{joint: left_joint, to: 6, units: mm}, {joint: right_joint, to: -6, units: mm}]
- name: unclamp
  timeout_s: 5
  actuates: [{joint: left_joint, to: 0, units: mm}, {joint: right_joint, to: 0, units: mm}]
