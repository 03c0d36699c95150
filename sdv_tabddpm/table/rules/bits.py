"""How many bits it takes to write values down. A rule is kept if it saves enough of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tabddpm_onnx.core.columns.layout import Floats

WINDOWS = (1, 3, 12, 48, 192, 768)  # neighbours


def bits_of(values: Floats, unit: Any, windows: Sequence[int] = WINDOWS) -> Floats:
    """For each value along the last axis, to within `unit`, given only the others. A missing value gives NaN.

    Its probability is read from the narrowest window of its neighbours, at whichever size of window suits it best.
    """
    order = np.argsort(values, axis=-1)
    ordered = np.take_along_axis(np.where(np.isfinite(values), values, np.nan), order, -1)
    units = np.take_along_axis(np.broadcast_to(unit, values.shape), order, -1) if np.ndim(unit) else unit
    length, present = values.shape[-1], np.isfinite(values).sum(-1, keepdims=True)
    neighbours = np.full(values.shape, 1e-18)
    with np.errstate(all="ignore"):
        for size in (size for size in windows if size < length):
            widths = np.full((*values.shape[:-1], length + size), np.inf)
            widths[..., size:length] = ordered[..., size:] - ordered[..., :-size]
            width = np.fmin(np.fmin(widths[..., :length], widths[..., size:]), widths[..., size // 2 :][..., :length])
            # One neighbour says something only if it is a twin.
            neighbours = np.fmax(neighbours, size * units / (width + units) if size > 1 else width < units / 100)
        bits = np.where(np.isnan(ordered), np.nan, np.log2(present / neighbours))
    result = np.empty(values.shape)
    np.put_along_axis(result, order, bits, -1)
    return result


def bits_of_choices(choices: Any) -> Floats:
    """For each of a few kinds of value, by its share."""
    _, kinds, counts = np.unique(choices, return_inverse=True, return_counts=True)
    return np.log2(len(kinds) / counts)[kinds]
