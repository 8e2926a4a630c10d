"""From the containers that users hold to the typed, compact `Table` that the engine reads."""
