"""Relief: the engine, its scorers, their permutation test, and the learners built on them."""
