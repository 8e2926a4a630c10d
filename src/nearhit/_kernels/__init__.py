"""Compiled inner loops. They know arrays, and nothing of tables, rules or estimators.

Numba's disk cache notices a change only in the file of the function that it compiled, so each
kernel shares a file with all that it calls.
"""
