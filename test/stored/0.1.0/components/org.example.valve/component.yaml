ocm_version: "1.1"
id: org.example.valve
revision: 1.0.0
kind: valve
vendor: Example
source: {kind: estimate}
geometry:
  envelope: {length: 30, width: 20, height: 20, units: mm}
