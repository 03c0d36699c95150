"""Differential privacy: from real rows, through noisy counts, to private rows that anything may then learn.

Real values pass through `cells`, `variables`, `people` and `real`, which counts them with `Histogram.cells_of`,
`octave_of` and `count_marginals`. The guarantee rests on those and on `ledger`. All else sees only what it released.
"""
