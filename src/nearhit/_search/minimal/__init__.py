"""A few features that predict well: each is added for what it gives beyond those before it.

The judge is a ridge regression with a curve for each feature, whose residuals near neighbours then
smooth. Both are scored on rows that they did not fit. Gains are on the scale of a chi-square.
"""
