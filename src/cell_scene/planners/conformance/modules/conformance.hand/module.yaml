id: conformance.hand
revision: 1.0.0
kind: end_effector
mechanical:
  geometry: {collision_source: derived, urdf_fragment: hand.urdf}
capabilities:
- name: close
  timeout_s: 5
  actuates: [{joint: left_joint, to: 10, units: mm}]
- name: open
  timeout_s: 5
  actuates: [{joint: left_joint, to: 0, units: mm}]
