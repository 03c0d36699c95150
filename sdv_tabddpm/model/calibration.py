"""Correct each number's marginal by what a large draw from the fitted model shows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from scipy.special import ndtr
from tqdm.auto import tqdm

from tabddpm_onnx.core.columns.layout import Field, Floats, Known, Layout
from tabddpm_onnx.core.drawing.pipeline import is_context
from tabddpm_onnx.core.io.progress import redraw_seconds

from ..diffusion.rows import Rows
from .network import Network

MAX_ROWS = 150_000
MIN_ROWS = 8_000  # a smaller draw is noisier than the model is wrong
ANCHORS = np.linspace(-2.75, 2.75, 23)


def _corrected(field: Field, drawn: Floats) -> Field:
    scores = np.array(field.scores)
    if len(drawn) >= MIN_ROWS / 4:
        scores += np.interp(scores, ANCHORS, np.quantile(drawn, ndtr(ANCHORS)) - ANCHORS)
    return replace(field, drawn_scores=scores.tolist())


def _in_context(known: Known, real: Rows) -> Known:
    """With the context of real rows, which each stand for equally many."""
    rows = np.arange(len(known)) * len(real) // len(known)
    if numbers := real.context_numbers:
        known.numbers[:, -numbers:] = real.low[rows, -numbers:].numpy()
    if codes := real.context_codes:
        known.codes[:, -codes:] = real.codes[rows, -codes:].numpy()
    return known


def calibrated(
    network: Network,
    budget: float,
    device: torch.device,
    seed: int,
    *,
    verbose: bool = False,
    context: Rows | None = None,
) -> Layout:
    """`budget` is the work allowed, in rows of training. `context` are real rows that have any."""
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
            known, random = layout.unknown(count), np.random.default_rng(seed)
            known = _in_context(known, context) if context else known
            numbers, codes = network.draw_raw(known, device, random, is_rough=True, on_rows=bar.update)
    corrected = {}
    for slot, field in enumerate(learned):
        drawn = numbers[:, slot]
        if field.states > 1:
            drawn = drawn[codes[:, layout.code_slots[field.column]] == field.states - 1]
        corrected[field.column] = _corrected(field, drawn)
    return Layout([corrected.get(field.column, field) for field in layout.fields], layout.rules)
