"""`synthesize` and `evaluate` for a database or a folder of related tables."""
