"""Extra training rows for rare categories, so that conditioning on one works.

Such a row is shown with its rare category given. Its chance of being picked then depends only on
what the network sees, so no distribution that the network learns is distorted.
"""

from __future__ import annotations

import torch
from torch import Tensor

WANTED_SHARE = 0.01  # of a batch, for each level
MIN_ROWS = 5  # fewer could only be memorised
MAX_BOOST = 20
MAX_EXTRA = 1 / 32  # of a batch, over all levels
POOL = 2**16


def rare_cells(codes: Tensor, generator: torch.Generator) -> tuple[Tensor, float]:
    """A pool of (row, column) pairs to pick from evenly, and how many to add for each ordinary row."""
    cells, weights = [], []
    for column, values in enumerate(codes.T):
        counts = torch.bincount(values)[values]
        boost = (WANTED_SHARE * len(codes) / counts).clamp(max=MAX_BOOST) * (counts >= MIN_ROWS)
        rows = (boost > 1).nonzero()[:, 0]
        cells.append(torch.stack([rows, torch.full_like(rows, column)], dim=1))
        weights.append(boost[rows] - 1)
    running = torch.cat(weights).double().cumsum(0)
    if not len(running):
        return cells[0], 0.0
    spots = torch.rand(POOL, generator=generator, device=codes.device) * running[-1]
    picks = torch.searchsorted(running, spots).clamp(max=len(running) - 1)
    return torch.cat(cells)[picks], min(MAX_EXTRA, float(running[-1]) / len(codes))
