"""What each call found, and that as text, CSV, JSON, a page and pictures."""
