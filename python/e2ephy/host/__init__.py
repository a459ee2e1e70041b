"""This computer: child processes, GNU Radio's tools, and checks of the installation."""
