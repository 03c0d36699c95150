"""Choose how each processed column is modelled: as levels, on a curve, or both."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from tabddpm_onnx.core.columns.layout import Field, Floats, Layout, read_values

from ..diffusion.gaussian import LIMIT
from .crowd import COMMON, Crowd, crowd_of
from .curves import is_grid, mostly_repeats, paper_curve, scores_of, stepped_curve, tied_curve

MAX_NUMBER_LEVELS = 128
NUMBER_LEVEL_BUDGET = 2048  # over all columns: each level is one more output of the network
ROWS_PER_OUTPUT = 4  # a small table has a smaller budget, or its student would never learn the levels' order
ROWS_PER_LEVEL = 25  # levels have no order, so with fewer rows each they are memorised before they are learned
SPIKE_SHARE, STANDS_OUT = 0.1, 4  # of the rows; and times those of a neighbouring value
PAPER_SNAP_LEVELS = 32  # the paper gives such whole numbers back as training values


@dataclass(frozen=True)
class FieldSource:
    """The processed columns behind one field, and whether their transformer made them discrete."""

    column: str
    origin: str  # the column that they were made from
    is_discrete: bool
    null_column: str | None = None
    one_hot_columns: list[str] | None = None

    @property
    def columns(self) -> list[str]:
        return self.one_hot_columns or [self.column, *filter(None, [self.null_column])]


def spikes_of(values: Floats) -> Floats:
    """Values so common that each is a state of its column."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return distinct[counts >= max(10, SPIKE_SHARE * counts.sum())]


def _standing_out(values: Floats) -> Floats:
    """The spikes that are no mere top of a hill. As states, the common values of a count would lose their order."""
    distinct, counts = np.unique(values, return_counts=True)
    beside = np.pad(counts, 1)
    return np.intersect1d(spikes_of(values), distinct[counts >= STANDS_OUT * np.minimum(beside[:-2], beside[2:])])


def fit_layout(
    processed: Mapping[str, Any], sources: list[FieldSource], crowd: Crowd | None = None, *, as_paper: bool
) -> Layout:
    numbers = sum(not source.is_discrete for source in sources)
    read = [read_values(processed, each.column, each.null_column, each.one_hot_columns) for each in sources]
    fine = sum(not each.is_discrete and not is_grid(values) for each, values in zip(sources, read, strict=True))
    fields = []
    for source, values in zip(sources, read, strict=True):
        present = values[~np.isnan(values)]
        distinct, counts = np.unique(present, return_counts=True)
        scores = quantiles = np.empty(0)
        if source.is_discrete or len(distinct) <= 1:
            levels = distinct
        elif as_paper:
            levels, (scores, quantiles) = distinct[:0], paper_curve(present)
            if len(distinct) <= PAPER_SNAP_LEVELS and (distinct % 1 == 0).all():
                scores, quantiles = stepped_curve(distinct, counts)
        else:
            budget = min(NUMBER_LEVEL_BUDGET, len(values) / ROWS_PER_OUTPUT)
            most = min(MAX_NUMBER_LEVELS, budget / numbers, len(values) / ROWS_PER_LEVEL)
            has_few = len(distinct) <= max(2, most) and mostly_repeats(counts)
            levels = distinct[counts >= COMMON] if has_few else _standing_out(present)
            theirs = crowd_of(values, crowd)[~np.isnan(values)]
            levels = levels[theirs.is_common(levels, present)]
            scores, quantiles = tied_curve(present, levels, theirs, max(1, fine))
        lists, is_nullable = (levels.tolist(), scores.tolist(), quantiles.tolist()), len(present) < len(values)
        fields.append(Field(source.column, is_nullable, *lists, source.null_column, source.one_hot_columns))
    return Layout(fields)


def tie_at_the_middle(low: Any, high: Any) -> Floats:
    """scikit-learn's rule, which the paper follows: a tie sits at the middle of its share, or at a limit it touches."""
    middle = scores_of((ndtr(low) + ndtr(high)) / 2)
    return np.where(low <= -LIMIT, low, np.where(high >= LIMIT, high, middle))
