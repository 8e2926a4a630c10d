"""The k nearest through integer estimates of the distances, refined where they are uncertain."""
