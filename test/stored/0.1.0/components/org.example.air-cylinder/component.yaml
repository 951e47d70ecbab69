ocm_version: "1.1"
id: org.example.air-cylinder
revision: 1.0.0
kind: actuator
vendor: Example
source: {kind: estimate}
geometry:
  envelope: {length: 50, width: 40, height: 24, units: mm}
