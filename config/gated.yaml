# The example with a gate before the arm's controller. `cell-scene run --example` runs it.
extends: cell.yaml

gates:
- {robot: robot1, controller: arm_controller, name: arm_gate}
