id: org.example.pallet
revision: 1.0.0
kind: carrier
mechanical:
  structure: [{shape: box, size: [100, 100, 10], units: mm, pose: {xyz: [0, 0, 5]}}]
  frames: {part_datum: {xyz_mm: [0, 0, 10]}}
