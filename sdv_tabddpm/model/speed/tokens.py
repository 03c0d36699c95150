"""The student's view of a row: one token for each field, a state or a bin of its curve."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from tabddpm_onnx.core.columns.layout import Field, Floats, Layout

BINS = 128
TAIL_EMPHASIS = 0.7  # how much narrower than even the end bins are: outliers in two columns go together


def bin_edges() -> Floats:
    even = np.linspace(0, 1, BINS + 1)
    return even - TAIL_EMPHASIS * np.sin(2 * np.pi * even) / (2 * np.pi)


def _in_shares(field: Field) -> Field:
    """The student's numbers are quantiles rather than normal scores, so that a bin is filled evenly."""
    shares = ndtr(field.scores)
    field, drawn = replace(field, scores=shares.tolist()), field.drawn_scores
    if not drawn:
        return field
    # It learns from calibrated rows, so all that it keeps of the calibration is the knots merged into each end.
    ends = shares[drawn.count(drawn[0]) - 1], shares[drawn.index(drawn[-1])]
    return replace(field, drawn_scores=shares.clip(*ends).tolist())


class Tokens:
    """Fields in the order in which the student draws them: from the fewest tokens to the most."""

    def __init__(self, layout: Layout) -> None:
        self.layout = Layout([_in_shares(field) for field in layout.fields], layout.rules)
        self.teacher_layout = layout
        fields = [field for field in layout.fields if field.scores or field.states > 1]
        self.fields = sorted(fields, key=lambda field: field.states + (BINS - 1) * bool(field.scores))
        self.counts = [field.states + (BINS - 1) * bool(field.scores) for field in self.fields]
        self.code_slots = [layout.code_slots.get(field.column) for field in self.fields]
        self.number_slots = [layout.number_slots.get(field.column) for field in self.fields]

    def of(self, quantiles: NDArray[Any], codes: NDArray[np.int64]) -> NDArray[np.int32]:
        tokens = np.zeros((len(codes), len(self.fields)), dtype=np.int32)
        for stage, field in enumerate(self.fields):
            if self.code_slots[stage] is not None:
                tokens[:, stage] = codes[:, self.code_slots[stage]]
            if self.number_slots[stage] is not None:
                bins = np.searchsorted(bin_edges()[1:-1], quantiles[:, self.number_slots[stage]], "right")
                tokens[:, stage] += np.where(tokens[:, stage] == field.states - 1, bins, 0)
        return tokens

    def of_teacher(self, scores: NDArray[np.float32], codes: NDArray[np.int64]) -> NDArray[np.int32]:
        quantiles = ndtr(scores)
        for slot, field in enumerate(self.teacher_layout.number_fields):
            if field.drawn_scores:
                quantiles[:, slot] = ndtr(np.interp(scores[:, slot], field.drawn_scores, field.scores))
        return self.of(quantiles, codes)
