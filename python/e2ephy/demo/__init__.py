"""The demo's processes, its measurement and its report."""
