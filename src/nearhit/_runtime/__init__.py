"""Where work runs: threads, progress, memory, the compiler and a cluster."""
