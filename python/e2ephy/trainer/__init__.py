"""Where pairs come from, and what is adopted: on a live link, or from files."""
