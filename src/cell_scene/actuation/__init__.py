"""PackML, with no input or output: a PLC's values become reports, and reports become runs."""
