"""The formats of genomes, and the filters that they share."""
