"""Rare categories in training: those of a short list are shown more often, and those of a long one learn slowly."""

from __future__ import annotations

import torch
from torch import Tensor

from .denoisers import ResidualMLP
from .model import Diffusion

WANTED_SHARE = 0.01  # of a batch, for each level
MIN_ROWS = 5  # fewer could only be memorised
MAX_BOOST = 20
MAX_EXTRA = 1 / 32  # of a batch, over all levels
POOL = 2**16
LONG_LIST = 130  # levels; a number has no more
FULL_PACE_ROWS = 300


def rare_cells(codes: Tensor, generator: torch.Generator) -> tuple[Tensor, float]:
    """A pool of (row, column) pairs to pick from evenly, and how many to add for each ordinary row.

    Such a row is shown with its rare category given, so that conditioning on one works. Its chance of being picked
    depends only on what the network sees, so no distribution that the network learns is distorted.
    """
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


def slowed_weights(model: Diffusion, codes: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Matrices with a row for each level, and the share of each update that a row should take.

    Adam moves a rare level's weights as fast as a common one's. A postcode of five rows then serves as their name, and
    they are memorised long before the rest of the table is learned.
    """
    network, sizes = model.denoiser, model.shape.level_counts
    if not isinstance(network, ResidualMLP) or max(sizes) <= LONG_LIST:
        return []
    counts = [torch.bincount(column, minlength=size) for column, size in zip(codes.T, sizes, strict=True)]
    paces = [(count / FULL_PACE_ROWS).clamp(min=float(len(count) <= LONG_LIST), max=1) for count in counts]
    inputs = torch.cat([torch.nn.functional.pad(pace, (0, 1), value=1) for pace in paces])  # "masked" follows each
    outputs = torch.nn.functional.pad(model.levels.flatten(paces), (model.shape.numbers, 0), value=1)
    return [(network.embed.table.data, inputs[:, None]), (network.head.weight.data, outputs[:, None])]
