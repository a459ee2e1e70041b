"""Reading and aligning I/Q files."""
