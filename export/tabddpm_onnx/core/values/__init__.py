"""Values that are made up, or mended after they are drawn."""
