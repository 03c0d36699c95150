"""Related tables, drawn parents first and siblings in turn. Both samplers run this, and a fit replays it."""
