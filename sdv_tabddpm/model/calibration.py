"""Correct each number's marginal by what a large draw from the fitted model shows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from scipy.special import ndtr
from tqdm.auto import tqdm

from tabddpm_onnx.core.columns.layout import Field, Floats, Layout
from tabddpm_onnx.core.drawing.pipeline import is_context
from tabddpm_onnx.core.io.progress import redraw_seconds

from ..diffusion.rows import Rows
from .network import Network, known_context

MAX_ROWS = 150_000
MIN_ROWS = 8_000  # a smaller draw is noisier than the model is wrong
ANCHORS = np.linspace(-2.75, 2.75, 23)


def _corrected(field: Field, drawn: Floats) -> Field:
    scores = np.array(field.scores)
    if len(drawn) >= MIN_ROWS / 4:
        scores += np.interp(scores, ANCHORS, np.quantile(drawn, ndtr(ANCHORS)) - ANCHORS)
    return replace(field, drawn_scores=scores.tolist())


def calibrated(
    network: Network,
    budget: float,
    device: torch.device,
    seed: int,
    learned_rows: Rows,
    *,
    verbose: bool = False,
) -> Layout:
    """`budget` is the work allowed, in rows of training. The draw has the contexts of `learned_rows`."""
    layout, count = network.layout, min(MAX_ROWS, int(budget / network.cost_of_a_row))
    numbers, codes = np.empty((0, layout.numbers)), np.empty((0, len(layout.level_counts)))
    learned = [field for field in layout.number_fields if not is_context(field.column)]
    if count >= MIN_ROWS and learned:
        with tqdm(
            total=count,
            desc="Calibrating",
            unit=" rows",
            unit_scale=True,
            smoothing=0,
            mininterval=redraw_seconds(),
            disable=not verbose,
        ) as bar:
            spread = torch.arange(count, device=learned_rows.codes.device) * len(learned_rows) // count
            known, random = known_context(layout, learned_rows.take(spread)), np.random.default_rng(seed)
            numbers, codes = network.draw_raw(known, device, random, is_rough=True, on_rows=bar.update)
    corrected = {}
    for slot, field in enumerate(learned):
        drawn = numbers[:, slot]
        if field.states > 1:
            drawn = drawn[codes[:, layout.code_slots[field.column]] == field.states - 1]
        corrected[field.column] = _corrected(field, drawn)
    return Layout([corrected.get(field.column, field) for field in layout.fields], layout.rules)
