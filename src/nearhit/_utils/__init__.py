"""Option checks, messages, memory and optional libraries."""
