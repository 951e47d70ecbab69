"""Detections to sightings, and whether each camera is alive."""
