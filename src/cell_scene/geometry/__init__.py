"""Mathematics that knows no cell: poses, kinematics, shapes, solids, convex pieces and sweeps."""
