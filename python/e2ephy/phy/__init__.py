"""The frame formats, and how a frame is made, found and read."""
