"""A table's columns: the user's forms, the plain form, and the network's fields."""
