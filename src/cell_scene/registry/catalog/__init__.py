"""References, registrations, affordances, the manifest and the collision contract."""
