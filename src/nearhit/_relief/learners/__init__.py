"""Models that predict, or recode, with the help of a Relief scorer."""
