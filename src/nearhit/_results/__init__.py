"""What `find` found, and its text, JSON, page and pictures."""
