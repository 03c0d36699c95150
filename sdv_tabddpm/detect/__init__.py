"""What cells, columns and keys are."""
