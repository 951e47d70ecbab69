"""The scene that MoveIt should hold, and how it differs from the one that it has."""
