"""A run folder and its card: saving, loading, and what it has seen."""
