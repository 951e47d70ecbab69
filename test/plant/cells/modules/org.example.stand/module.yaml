id: org.example.stand
revision: 1.0.0
kind: fixture
mechanical:
  geometry: {collision_source: derived}
  structure:
  - {shape: box, size: [120, 120, 40], units: mm, pose: {xyz: [0, 0, 20]}}
