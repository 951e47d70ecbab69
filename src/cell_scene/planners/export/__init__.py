"""A world written out for other planners."""
