"""Files, rows written to them, and messages."""
