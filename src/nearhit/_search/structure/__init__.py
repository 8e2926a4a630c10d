"""Dependence among the rows that nobody declared: groups, an order in time, or both.

It matters only where both the target and a feature show it, so a few features serve as witnesses.
"""
