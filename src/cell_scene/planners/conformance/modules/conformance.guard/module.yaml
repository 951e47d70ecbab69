id: conformance.guard
revision: 1.0.0
kind: fixture
mechanical:
  geometry: {collision_source: derived, urdf_fragment: guard.urdf}
capabilities:
- name: open
  timeout_s: 5
  actuates: [{joint: door_joint, to: 0.5, units: rad}]
