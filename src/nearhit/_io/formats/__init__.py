"""The formats of tables, each with a test of a file and a reader."""
