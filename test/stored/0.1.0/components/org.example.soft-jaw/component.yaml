ocm_version: "1.1"
id: org.example.soft-jaw
revision: 1.0.0
kind: mechanical
vendor: Example
source: {kind: estimate}
geometry:
  envelope: {length: 20, width: 120, height: 25, units: mm}
