"""The experiments of both papers, through the public API. Run `python -m experiments`."""
