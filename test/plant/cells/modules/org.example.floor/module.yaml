id: org.example.floor
revision: 1.0.0
kind: base
mechanical:
  geometry: {collision_source: derived}
  structure:
  - {shape: box, size: [1700, 1000, 40], units: mm, pose: {xyz: [550, 0, -20]}}
