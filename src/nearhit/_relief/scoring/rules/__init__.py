"""Each method's rule: what a pair of rows weighs in the score."""
