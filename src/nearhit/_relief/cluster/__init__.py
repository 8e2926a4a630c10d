"""The backends and the rules in the workers of a Dask cluster, in one of two ways.

whole        every worker holds the table, and takes blocks of query rows or permutations
partitioned  the table lies in parts, each block of query rows visits each part, and lists merge

Nothing is scattered. All data is the result of a task, so Dask restores what a lost worker held.
"""
