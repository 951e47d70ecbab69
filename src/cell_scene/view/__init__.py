"""The 3D viewer and the HTML report. Only `viewer`, `stage` and `controls` need viser."""
