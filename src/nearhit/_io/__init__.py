"""From the files that users have to a typed pandas table.

`source` gets the bytes, and the first of `formats.READERS` that knows them gets the cells out.
`finishing` then treats every format alike, so that a table scores the same in each.
"""
