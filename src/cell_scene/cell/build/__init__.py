"""Puts the files' modules, objects and settings together as one Cell."""
