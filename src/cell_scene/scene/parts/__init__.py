"""What carries each part: a support, one or more modules, or nothing."""
