"""Files in; a Cell, or findings, out."""
