"""From a file or a data frame to features, a target, covariates, groups and events."""
