"""Differential privacy: from real rows, through noisy counts, to private rows that anything may then learn.

The guarantee rests on `cells`, `variables`, `real` and `ledger`. The other modules see only what the ledger released.
"""
