"""`Problem`, which the layers above work through, and the rules that it runs."""
