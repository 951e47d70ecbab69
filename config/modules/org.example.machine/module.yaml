# A small mill. The origin is under the spindle, and the door faces -X.
ocm_version: "1.1"
id: org.example.machine
revision: 1.0.0
kind: process
license: Apache-2.0
mechanical:
  geometry:
    collision_source: derived
    urdf_fragment: machine.urdf
  structure:
  - {id: left, shape: box, size: [300, 10, 660], units: mm, pose: {xyz: [0, 175, 330]}}
  - {id: right, shape: box, size: [300, 10, 660], units: mm, pose: {xyz: [0, -175, 330]}}
  - {id: back, shape: box, size: [10, 360, 660], units: mm, pose: {xyz: [155, 0, 330]}}
  - {id: roof, shape: box, size: [300, 340, 10], units: mm, pose: {xyz: [0, 0, 655]}}
  - {id: spindle, shape: cylinder, radius: 40, length: 130, units: mm, pose: {xyz: [0, 0, 585]}}
  - {id: panel, link: door, shape: box, size: [10, 360, 630], units: mm, pose: {xyz: [0, 0, 0]}}
comms:
  protocol: discrete-io
  signals:
  - {name: door_closed, direction: input, type: bool}
capabilities:
- name: open_door
  summary: Raise the door.
  postconditions: [door_closed == false]
  actuates:
  - {joint: door, to: 620, units: mm}
  nominal_duration_s: 1.0
  timeout_s: 4.0
  on_timeout: hold
- name: close_door
  summary: Lower the door.
  postconditions: [door_closed == true]
  actuates:
  - {joint: door, to: 0, units: mm}
  nominal_duration_s: 1.0
  timeout_s: 4.0
  on_timeout: hold
- name: mill
  summary: Machine the part in the vice. All that moves stays behind the closed door.
  preconditions: [door_closed == true]
  nominal_duration_s: 2.0
  timeout_s: 10.0
  on_timeout: hold
state_machine: {model: packml, abort_safe: true}
