"""Correct each number's marginal by what a large draw from the fitted model shows, and let samples reach its ends."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from scipy.integrate import cumulative_trapezoid
from scipy.special import ndtr
from tqdm.auto import tqdm

from tabddpm_onnx.core.layout import Field, Floats, Known, Layout
from tabddpm_onnx.core.pipeline import is_context
from tabddpm_onnx.core.progress import redraw_seconds

from ..diffusion.rows import Rows
from .network import Network

MAX_ROWS = 150_000
MIN_ROWS = 8_000  # a smaller draw is noisier than the model is wrong
ANCHORS = np.linspace(-2.75, 2.75, 23)
MIN_TAIL_DRAWS = 10  # beyond an anchor at a curve's end
END_ROWS, END_SHARE = 7, 1 / 2000  # the most real rows that one end may stand for
END_VARIANCE = 0.02  # the most that one end may add to its column's, so that an outlier is not multiplied


def firm_ends(field: Field, rows: int) -> tuple[float, float]:
    """The scores beyond which a number is its column's minimum or maximum. `rows` real ones lie on the curve.

    An end with only one row's share is missing from a third of all samples of the table's size. Their histograms then
    get other bins than the real one, which SDV's quality report counts as error.
    """
    scores, values = field.curve
    if len(scores) == 1:  # a lone outlier beside common values
        return scores[0], scores[0]
    shares = ndtr(scores)
    squares = (values - cumulative_trapezoid(values, shares)[-1]) ** 2
    variance = cumulative_trapezoid(squares, shares)[-1]

    def knots_taken(from_end: Floats, squares: Floats) -> int:
        added = cumulative_trapezoid(squares[0] - squares, from_end, initial=0)
        is_harmless = (from_end <= min(END_ROWS / rows, END_SHARE)) & (added <= END_VARIANCE * variance)
        return int(np.logical_and.accumulate(is_harmless[1:]).sum())

    return scores[knots_taken(shares, squares)], scores[-1 - knots_taken(1 - shares[::-1], squares[::-1])]


def _corrected(field: Field, rows: int, drawn: Floats) -> Field:
    ends = firm_ends(field, rows)
    scores = np.clip(field.scores, *ends)
    if len(drawn) >= MIN_ROWS / 4:
        far = [end for end in ends if abs(end) > ANCHORS[-1] and len(drawn) * ndtr(-abs(end)) >= MIN_TAIL_DRAWS]
        anchors = np.union1d(ANCHORS, far)
        scores += np.interp(scores, anchors, np.quantile(drawn, ndtr(anchors)) - anchors)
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
    real: Rows,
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
        corrected[field.column] = _corrected(field, int(real.low[:, slot].isfinite().sum()), drawn)
    return Layout([corrected.get(field.column, field) for field in layout.fields], layout.rules)
