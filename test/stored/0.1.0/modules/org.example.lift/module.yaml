ocm_version: "1.1"
id: org.example.lift
revision: 1.0.0
kind: transport
vendor: Example
mechanical:
  mount: {interface: custom, footprint_mm: [120, 120], keepout_mm: 5}
  geometry: {collision_source: derived}
  structure:
  - {id: post, shape: cylinder, radius: 4, length: 10, units: cm, pose: {xyz: [0, 0, 5]}, material: steel}
  frames:
    seat: {xyz_mm: [0, 0, 120], note: top of the pins}
  located:
    frame: seat
    constraints:
    - feature: stop
      governs: [z, rx, ry]
      tolerance: {z: {value: 0.05, unit: mm}, rx: {value: 0.02, unit: deg}, ry: {value: 0.02, unit: deg}}
    - feature: pins
      governs: [x, y, rz]
      tolerance: {x: {value: 0.05, unit: mm}, y: {value: 0.05, unit: mm}, rz: {value: 0.02, unit: deg}}
  mass_kg: 4
comms:
  protocol: ethercat
  signals: [{name: locked, direction: input, type: bool}]
state_machine: {model: packml, abort_safe: true}
