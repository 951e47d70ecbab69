ocm_version: "1.1"
id: org.example.arm
revision: 1.0.0
kind: robot
license: Apache-2.0
mechanical:
  geometry:
    collision_source: authored
    urdf_fragment: arm.urdf
    collision: arm.urdf          # the fragment's own <collision> elements are the geometry
  measured_joints: [joint1, joint2, joint3, joint4, joint5, joint6]
