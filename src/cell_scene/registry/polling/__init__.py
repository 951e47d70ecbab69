"""The provider for simulators, its snapshot and its faults. A live cell does not run it."""
