"""Rules that were found in a table, and how drawn rows are made to keep them. docs/rules.md explains them."""
