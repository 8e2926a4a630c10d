"""What users ask after a ranking: which scores are real, which features work together, and when."""
