"""Choose how each processed column is modelled: as levels, on a curve, or both."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from tabddpm_onnx.core.layout import Field, Floats, Layout, read_values

from ..diffusion.gaussian import LIMIT

MAX_KNOTS = 1000
MAX_NUMBER_LEVELS = 128
NUMBER_LEVEL_BUDGET = 2048  # over all columns: each level is one more output of the network
ROWS_PER_LEVEL = 25  # levels have no order, so with fewer rows each they are memorised before they are learned
SPIKE_SHARE = 0.1
PAPER_SNAP_LEVELS = 32  # the paper gives such whole numbers back as training values


@dataclass(frozen=True)
class Source:
    """The processed columns behind one field, and whether their transformer made them discrete."""

    column: str
    origin: str  # the column that they were made from
    is_discrete: bool
    null_column: str | None = None
    one_hot_columns: list[str] | None = None

    @property
    def columns(self) -> list[str]:
        return self.one_hot_columns or [self.column, *filter(None, [self.null_column])]


def _scores(shares: Floats) -> Floats:
    return np.asarray(np.clip(ndtri(shares), -LIMIT, LIMIT))


def mostly_repeats(counts: Any) -> bool:
    """Whether a new row would rarely hold a new value (the Good-Turing estimate is under 5%)."""
    return bool((counts == 1).sum() < 0.05 * counts.sum())


def is_grid(values: Floats) -> bool:
    """Whether the column is modelled on its own values, with none in between."""
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    return len(counts) <= MAX_KNOTS and mostly_repeats(counts)


def spikes_of(values: Floats) -> Floats:
    """Values so common that each is a state of its column."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return distinct[counts >= max(10, SPIKE_SHARE * counts.sum())]


def tied_curve(values: Floats, *, only_seen: bool = False) -> tuple[Floats, Floats]:
    """A quantile curve that is flat over each tied value's share, and linear between the others."""
    distinct, counts = np.unique(values, return_counts=True)
    ends = np.cumsum(counts) / len(values)
    starts = ends - counts / len(values)
    is_flat = (only_seen or is_grid(values)) | (counts >= max(2, len(values) / MAX_KNOTS))
    middles = _scores((starts + ends) / 2)
    # Knots are even in score, so the tails get as many as the centre. A tie's neighbours are kept
    # so that the gap beside it stays empty.
    cell = np.floor(middles * MAX_KNOTS / (2 * LIMIT))
    is_kept = (np.diff(cell, prepend=-np.inf) > 0) | is_flat | np.roll(is_flat, 1) | np.roll(is_flat, -1)
    is_kept[-1] = True
    scores = np.column_stack([np.where(is_flat, _scores(starts.clip(0)), middles), _scores(ends)])
    is_used = np.column_stack([is_kept, is_flat])
    return scores[is_used], np.column_stack([distinct, distinct])[is_used]


def paper_curve(values: Floats) -> tuple[Floats, Floats]:
    """The paper's quantile transform: rows // 30 quantiles, linear in probability between them."""
    shares = np.linspace(0, 1, int(np.clip(len(values) // 30, 10, MAX_KNOTS)))
    scores = np.union1d(_scores(shares), np.linspace(-LIMIT, LIMIT, 209))
    quantiles = np.interp(ndtr(scores), shares, np.quantile(values, shares))
    quantiles[[0, -1]] = values.min(), values.max()
    return scores, np.maximum.accumulate(quantiles)


def fit_layout(processed: Mapping[str, Any], sources: list[Source], *, as_paper: bool) -> Layout:
    numbers = sum(not source.is_discrete for source in sources)
    max_levels = min(MAX_NUMBER_LEVELS, max(2, NUMBER_LEVEL_BUDGET // max(1, numbers)))
    fields = []
    for source in sources:
        values = read_values(processed, source.column, source.null_column, source.one_hot_columns)
        present = values[~np.isnan(values)]
        distinct, counts = np.unique(present, return_counts=True)
        scores = quantiles = np.empty(0)
        if source.is_discrete or len(distinct) <= 1:
            levels = distinct
        elif as_paper:
            levels, (scores, quantiles) = distinct[:0], paper_curve(present)
            if len(distinct) <= PAPER_SNAP_LEVELS and (distinct % 1 == 0).all():
                scores, quantiles = tied_curve(present, only_seen=True)
        elif len(distinct) <= min(max_levels, max(2, len(values) / ROWS_PER_LEVEL)) and mostly_repeats(counts):
            levels = distinct
        else:
            levels = spikes_of(present)
            rest = present[~np.isin(present, levels)]
            if len(rest):
                scores, quantiles = tied_curve(rest)
        fields.append(
            Field(
                source.column,
                nullable=len(present) < len(values),
                levels=levels.tolist(),
                scores=scores.tolist(),
                quantiles=quantiles.tolist(),
                null_column=source.null_column,
                one_hot_columns=source.one_hot_columns,
            )
        )
    return Layout(fields)


def tie_at_the_middle(low: Any, high: Any) -> Floats:
    """scikit-learn's rule, which the paper follows: a tie sits at the middle of its share, or at a limit it touches."""
    middle = _scores((ndtr(low) + ndtr(high)) / 2)
    return np.where(low <= -LIMIT, low, np.where(high >= LIMIT, high, middle))
