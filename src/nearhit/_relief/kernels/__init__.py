"""Compiled inner loops. They know arrays, and nothing of tables, rules or estimators.

Numba's disk cache notices a change only in the file of the function that it compiled. Clear it
after changing code that kernels in other files call, as in `masks.py` and `vectors.py`.
"""
