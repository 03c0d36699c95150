"""The student's view of a row: one token for each field, a state or a bin of its curve."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabddpm_onnx.core.columns.layout import UNKNOWN, Field, Floats, Known, Layout
from tabddpm_onnx.core.drawing.pipeline import is_context

BINS = 128
TAIL_EMPHASIS = 0.7  # how much narrower than even the end bins are: outliers in two columns go together
TUKEY_SCALE, TUKEY_LAMBDA = 4.91, 0.14  # his distribution is then all but normal, and ONNX can take its quantiles


def bin_edges() -> Floats:
    """As shares of the rows."""
    even = np.linspace(0, 1, BINS + 1)
    return even - TAIL_EMPHASIS * np.sin(2 * np.pi * even) / (2 * np.pi)


def inner_edges() -> Floats:
    """As normal scores."""
    shares = bin_edges()[1:-1]
    return TUKEY_SCALE * (shares**TUKEY_LAMBDA - (1 - shares) ** TUKEY_LAMBDA)


def _count(field: Field) -> int:
    return field.states + (BINS - 1) * bool(field.scores)


class Tokens:
    """Fields in the order in which the student draws them, from the fewest tokens to the most. Context comes last."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        fields = [field for field in layout.fields if _count(field) > 1]
        self.fields = sorted(fields, key=lambda field: (is_context(field.column), _count(field)))
        self.counts = [_count(field) for field in self.fields if not is_context(field.column)]
        self.context_counts = list(map(_count, self.fields[len(self.counts) :]))
        self.code_slots = [layout.code_slots.get(field.column) for field in self.fields]
        self.number_slots = [layout.number_slots.get(field.column) for field in self.fields]

    def of(self, scores: NDArray[Any], codes: NDArray[np.int64], known: Known | None = None) -> NDArray[np.int32]:
        """Context is read from `known`, and is UNKNOWN where there is none, as before a first sibling."""
        tokens, drawn = np.zeros((len(codes), len(self.fields)), dtype=np.int32), Known(scores, codes)
        for stage, field in enumerate(self.fields):
            row = known if known and is_context(field.column) else drawn
            if self.code_slots[stage] is not None:
                tokens[:, stage] = row.codes[:, self.code_slots[stage]]
            if self.number_slots[stage] is not None:
                numbers = row.numbers[:, self.number_slots[stage]]
                binned = np.where(
                    np.isnan(numbers), UNKNOWN, field.states - 1 + inner_edges().searchsorted(numbers, "right")
                )
                tokens[:, stage] = np.where(tokens[:, stage] == field.states - 1, binned, tokens[:, stage])
        return tokens
