# A flat tray. The origin is under its first slot.
ocm_version: "1.1"
id: org.example.tray
revision: 1.0.0
kind: fixture
license: Apache-2.0
mechanical:
  geometry: {collision_source: derived}
  frames:
    first_slot: {xyz_mm: [0, 0, 30]}
  structure:
  - {id: plate, shape: box, size: [270, 200, 30], units: mm, pose: {xyz: [105, 70, 15]}}
