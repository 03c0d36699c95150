"""What is learned about a table before training. Only this package takes statistics of real values."""
