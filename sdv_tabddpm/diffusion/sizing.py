"""The default recipe's size and length, from the table's shape alone."""

from __future__ import annotations

import math
from dataclasses import replace

from .settings import DEFAULT, Settings


def default_settings(rows: int, numbers: int, level_counts: tuple[int, ...], *, on_gpu: bool) -> Settings:
    """A ceiling on the length: training stops sooner where the held-out loss says so."""
    columns = numbers + len(level_counts)
    width = 256 if columns <= 128 else 512
    batch_size = 256 if rows < 5_000 else 1024
    steps = 2500 if rows < 5_000 else 4000
    if on_gpu and rows >= 5_000:
        width, batch_size, steps = 512, 2048, 3 * steps
    return replace(
        DEFAULT,
        layers=(width,) * 3,
        batch_size=batch_size,
        train_steps=min(steps, 100 + 2 * rows),
        held_out_share=DEFAULT.held_out_share if rows >= 50 else 0.0,
        # A step for each categorical column, so that each is drawn knowing the ones before it.
        sampling_steps=min(128, max(16, math.ceil(1.1 * len(level_counts)))),
    )
