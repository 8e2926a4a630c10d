"""Regression families, the null model and its score tests. Nothing here knows of Relief."""
