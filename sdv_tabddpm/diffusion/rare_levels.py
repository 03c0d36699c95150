"""Rare categories in training: those of a short list are shown more often, and those of a long one learn slowly."""

from __future__ import annotations

import torch
from torch import Tensor

from . import gaussian
from .denoisers import ResidualMLP
from .model import Diffusion
from .rows import Rows

WANTED_SHARE = 0.01  # of a batch, for each level
MINORITY_SHARE, MINORITY_ROWS = 0.15, 12  # a level under this share, whose numbers lie apart, adds up to these rows
MIN_ROWS = 5  # fewer could only be memorised
MAX_BOOST = 20
MAX_EXTRA_SHARE, MAX_EXTRA_ROWS = 1 / 8, 32  # of a batch, over all levels
BEYOND_CHANCE = 3.5  # standard errors
COMPARED_CELLS = 2**28  # rows, times numbers, times categorical columns
POOL = 2**16
LONG_LIST = 130  # levels; a number has no more
FULL_PACE_ROWS = 300


def _apartness(scores: Tensor, codes: Tensor, levels: int) -> Tensor:
    """For each level, from 0 to 1: the square of the furthest that any number's mean score lies from the table's."""
    sums, counts = (
        scores.new_zeros(levels, scores.shape[1]).index_add_(0, codes, part)
        for part in (scores.nan_to_num(), scores.isfinite().float())
    )
    squares = (sums / counts.clamp(min=1)).square()
    return (squares * (squares * counts > BEYOND_CHANCE**2)).amax(1).clamp(max=1)


def rare_cells(rows: Rows, batch_size: int, generator: torch.Generator) -> tuple[Tensor, float]:
    """A pool of (row, column) pairs to pick from evenly, and how many to add for each of the shuffled `rows`.

    Such a row is shown with its rare category given, so that conditioning on one works. Its chance of being picked
    depends only on what the network sees, so no distribution that the network learns is distorted.
    """
    batch_size, device = min(batch_size, len(rows)), rows.codes.device
    some = slice(max(1000, COMPARED_CELLS // (rows.low.shape[1] * rows.codes.shape[1])))
    scores = gaussian.spread(rows.low[some], rows.high[some], torch.tensor(0.5, device=device))
    cells, weights = [], []
    for column, values in enumerate(rows.codes.T):
        counts = torch.bincount(values)
        shares = counts.clamp(min=1) / len(rows)
        extra = WANTED_SHARE / shares - 1
        if len(counts) <= LONG_LIST:
            wanted = MINORITY_ROWS * _apartness(scores, values[some], len(counts)) * (shares < MINORITY_SHARE)
            extra = torch.maximum(extra, wanted / (shares * batch_size))
        extra = (extra.clamp(max=MAX_BOOST - 1) * (counts >= MIN_ROWS))[values]
        boosted = (extra > 0).nonzero()[:, 0]
        cells.append(torch.stack([boosted, torch.full_like(boosted, column)], dim=1))
        weights.append(extra[boosted])
    running = torch.cat(weights).double().cumsum(0)
    if not len(running):
        return cells[0], 0.0
    spots = torch.rand(POOL, generator=generator, device=device) * running[-1]
    picks = torch.searchsorted(running, spots).clamp(max=len(running) - 1)
    return torch.cat(cells)[picks], min(MAX_EXTRA_SHARE, MAX_EXTRA_ROWS / batch_size, float(running[-1]) / len(rows))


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
