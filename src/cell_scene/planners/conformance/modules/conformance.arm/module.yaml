id: conformance.arm
revision: 1.0.0
kind: robot
mechanical:
  geometry: {collision_source: derived, urdf_fragment: arm.urdf}
  measured_joints: [joint1, joint2, joint3, joint4, joint5, joint6]
