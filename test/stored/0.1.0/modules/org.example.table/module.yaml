# A 1200 x 900 mm table with a guard at the back. The origin is on the deck, where the arm stands.
ocm_version: "1.1"
id: org.example.table
revision: 1.0.0
kind: base
license: Apache-2.0
mechanical:
  geometry: {collision_source: derived}
  structure:
  - {id: deck, shape: box, size: [1200, 900, 40], units: mm, pose: {xyz: [250, 0, -20]}}
  - {id: guard, shape: box, size: [10, 900, 900], units: mm, pose: {xyz: [-345, 0, 450]}}
