"""A genome study around `SelectRelevant`: relatives and ancestry before it, and then each variant's
effect, and the clumps that linkage makes of variants and of pairs."""
