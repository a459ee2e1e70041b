"""Critics: networks that score how well a received word y goes with a sent word x."""
