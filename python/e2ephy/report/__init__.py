"""Plots and pages."""

import os

from e2ephy.folders import has_writable_home, private_folder

# Matplotlib would otherwise complain, and list the fonts again in every process.
if not has_writable_home() and (_folder := private_folder()):
    os.environ.setdefault("MPLCONFIGDIR", str(_folder / "matplotlib"))
