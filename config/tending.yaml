# An arm feeds a mill from a tray of 12 blanks. No camera watches them.
ocm_version: "1.0"
kind: cell
id: org.example.tending
license: Apache-2.0

base: {module: org.example.table@1.0.0}

modules:
- instance: robot1
  module: org.example.arm@1.0.0
  mount: {pose: {xyz_mm: [0, 0, 0]}}
  joint_state: {joint1: 0.9, joint2: 0.2, joint3: 1.8, joint5: 1.14, joint6: 0.9}
- instance: gripper1
  module: org.example.gripper@1.0.0
  mount: {on: robot1.tool0}
  capabilities:
    grip: {attaches: [blank, housing]}
    release: {releases: [blank, housing]}
- {instance: tray1, module: org.example.tray@1.0.0, mount: {pose: {xyz_mm: [130, 270, 0]}}}
- {instance: machine1, module: org.example.machine@1.0.0, mount: {pose: {xyz_mm: [600, 0, 0]}}}
- instance: vice1
  module: org.example.vice@1.0.0
  mount: {pose: {xyz_mm: [600, 0, 0]}}
  capabilities:
    clamp: {touches: [blank, housing]}

scene_binding:
  rigid_objects:
  - entity_id: blank
    collision_role: dynamic
    geometry: [{shape: box, size: [40, 40, 60], units: mm, pose: {xyz: [0, 0, 30]}}]
    rests_on: tray1
    slots: {frame: tray, rows: 3, columns: 4, pitch_mm: [70, 70]}
    becomes:
      by: machine1.mill
      held_in: vice1
      entity_id: housing
      geometry:
      - {shape: box, size: [40, 40, 50], units: mm, pose: {xyz: [0, 0, 25]}}
      - {shape: cylinder, radius: 12, length: 10, units: mm, pose: {xyz: [0, 0, 55]}}

frames:
  tray: {parent: tray1.first_slot}
  vice: {xyz_mm: [600, 0, 80], rpy_deg: [180, 0, 180]}   # the tool points down
  door: {xyz_mm: [280, 0, 160], rpy_deg: [180, 0, 180]}

plan:
- for_each: blank
  sequence:
  - {module: robot1, ptp: &over_slot {frame: "${item}", xyz_mm: [0, 0, 120], rpy_deg: [180, 0, 180]}}
  - {step: reach for the blank, module: robot1, lin: {by_mm: [0, 0, -80]}}
  - {module: gripper1, op: grip}
  - {step: lift it, module: robot1, lin: {by_mm: [0, 0, 80]}}
  - {module: robot1, ptp: door}
  - {module: machine1, op: open_door}
  - {module: robot1, lin: &over_vice {frame: vice, xyz_mm: [0, 0, -60]}}
  - {step: seat it, module: robot1, lin: vice}
  - {module: vice1, op: clamp}
  - {module: gripper1, op: release}
  - {module: robot1, lin: *over_vice}
  - {step: stand clear, module: robot1, lin: door}
  - {module: machine1, op: close_door}
  - {module: machine1, op: mill}
  - {module: machine1, op: open_door}
  - {module: robot1, lin: *over_vice}
  - {step: reach for the housing, module: robot1, lin: vice}
  - {module: gripper1, op: grip}
  - {module: vice1, op: unclamp}
  - {step: take it out, module: robot1, lin: *over_vice}
  - {module: robot1, lin: door}
  - {module: machine1, op: close_door}
  - {module: robot1, ptp: *over_slot}
  - {step: put it in its slot, module: robot1, lin: {by_mm: [0, 0, -80]}}
  - {module: gripper1, op: release}
  - {module: robot1, lin: {by_mm: [0, 0, 80]}}
