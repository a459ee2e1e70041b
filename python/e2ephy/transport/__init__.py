"""The messages and sockets between the parts of a link."""
