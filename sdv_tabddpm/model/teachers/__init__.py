"""Teachers read the real rows, and are thrown away. The network that is kept learns only their rows."""
