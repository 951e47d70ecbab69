"""What may be written in cell, module, component and carrier files, and how it is read."""
