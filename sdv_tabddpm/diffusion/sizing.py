"""The default recipe's size and length, from the table's shape alone."""

from __future__ import annotations

import math
from dataclasses import replace

from .settings import DEFAULT, Settings

SMALL_TABLE, LARGE_TABLE = 5_000, 100_000  # rows
USUAL_WEIGHTS = 1_200_000  # a larger network gets fewer steps, so that its fit still takes minutes


def longest_fit(rows: int) -> int:
    """In steps. Beyond this a table of few columns is copied before its held-out rows show it."""
    return max(50, 20 + rows // 2)  # fewer would leave the columns nearly independent


def _is_mostly_categories(numbers: int, level_counts: tuple[int, ...]) -> bool:
    """Width and depth go into the shapes that numbers make together. Links between a few categories need little."""
    return numbers <= 5 and 2 * numbers <= len(level_counts) <= 20 and sum(level_counts) <= 512


def default_settings(rows: int, numbers: int, level_counts: tuple[int, ...], *, on_gpu: bool) -> Settings:
    """A ceiling on the length: training stops sooner where the held-out rows say so."""
    columns = numbers + len(level_counts)
    width, depth = 256 if columns <= 128 else 512, 3
    if rows < SMALL_TABLE and columns <= 16 and sum(level_counts) <= 256:
        width = 128  # so few cells are memorised before a wider network could gain
    elif SMALL_TABLE <= rows <= LARGE_TABLE and _is_mostly_categories(numbers, level_counts):
        width, depth = 128, 2
    weights = 3 * depth * width**2 + width * (min(18 * numbers, 4 * numbers + 1024) + sum(level_counts))
    if rows < SMALL_TABLE:
        batch_size, steps = 256, 2000.0
    else:
        batch_size, steps = 1024, 4000 * min(2, max(1, math.sqrt(rows / LARGE_TABLE)))
    if on_gpu and rows >= SMALL_TABLE:
        width, depth, steps = 512, 3, 4 * steps
    elif not on_gpu:
        steps *= max(0.25, min(1, USUAL_WEIGHTS / weights))
    return replace(
        DEFAULT,
        layers=(width,) * depth,
        batch_size=batch_size,
        train_steps=min(int(steps), longest_fit(rows)),
        held_out_share=DEFAULT.held_out_share if rows >= 50 else 0.0,
        # A step for each categorical column, so that each is drawn knowing the ones before it.
        sampling_steps=min(128, max(16, math.ceil(1.1 * len(level_counts)))),
    )
