"""The ways to find neighbours and add up diffs. All give the same numbers; `choose` picks one."""
