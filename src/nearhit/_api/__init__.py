"""One function for each command, from a file or a frame to a result."""
