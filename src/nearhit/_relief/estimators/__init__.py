"""The scikit-learn face: options are checked and turned into a metric and a rule."""
