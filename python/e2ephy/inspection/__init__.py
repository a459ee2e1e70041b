"""What is in a file, and what a recorded link does to a signal."""
