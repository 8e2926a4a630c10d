"""The columns that add to all the others, what each other column is to them, and their effects.

Least squares builds a model quickly and leniently. The target's own family then tests each member
beside the rest, at a level that allows for every column.
"""
