"""Which Relief scores are higher than chance would give."""
