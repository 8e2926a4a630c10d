"""From the files that users have to a typed pandas table.

`source` gets the bytes, one module for each format gets cells out of them, and `layout`, `cells`
and `totals` then treat every format alike, so that a table scores the same in each.
"""
