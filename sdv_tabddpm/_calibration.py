"""Correct each number's marginal by what a large draw from the fitted model shows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from scipy.special import ndtr

from tabddpm_onnx._layout import Layout

from ._model import FittedModel

COST = 0.08  # as a share of the training
MAX_ROWS = 150_000
MIN_ROWS = 8_000  # a smaller draw is noisier than the model is wrong
ANCHORS = np.linspace(-2.75, 2.75, 23)


def calibrated(model: FittedModel, trained_rows: int, device: torch.device, seed: int) -> Layout:
    """`trained_rows` counts every row of every training step."""
    layout, count = model.layout, min(MAX_ROWS, int(COST * trained_rows / model.cost_of_a_row))
    if count < MIN_ROWS or not layout.number_fields:
        return layout
    numbers, codes = model.draw_raw(layout.unknown(count), device, np.random.default_rng(seed), is_rough=True)
    fields = []
    for field in layout.fields:
        drawn = numbers[:, layout.number_slots[field.column]] if field.scores else numbers[:0, 0]
        if field.scores and field.states > 1:
            drawn = drawn[codes[:, layout.code_slots[field.column]] == field.states - 1]
        if len(drawn) >= MIN_ROWS / 4:
            shifts = np.quantile(drawn, ndtr(ANCHORS)) - ANCHORS
            field = replace(field, drawn_scores=(field.scores + np.interp(field.scores, ANCHORS, shifts)).tolist())
        fields.append(field)
    return Layout(fields)
