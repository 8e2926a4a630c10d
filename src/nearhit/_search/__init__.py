"""Which features matter, how, and how surely: four searches on one scale of p-values.

alone       a feature's trend, or its levels, against the target
pair        what it adds to one other feature
set         what it adds to two to four others, which the neighbours propose
neighbors   Relief's contrast, over neighbours that are chosen without the target

Evidence is -ln p. Each search pays for every test that it could have made, so it may choose
freely which ones to make, and a test that is left out counts as p = 1.
"""
