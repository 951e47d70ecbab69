"""The range of each joint, from PackML, measurements and end switches."""
