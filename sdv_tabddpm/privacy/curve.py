"""The shape of a number, by noisy counts of ever finer intervals. Nothing need be known of its scale."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator

from tabddpm_onnx.core.columns.layout import Floats

from .histogram import onto_total
from .ledger import Counts

ZOOMS = 5
WIDEST_SPLIT, MOST_INTERVALS = 32, 200
WIDE_END = 0.12  # of the range
# In standard deviations of the noise: what each part of a split interval is to hold, each part of a wide end, and
# the least that keeps an end.
FULL, FULL_AT_END, FAINT = 4.0, 2.5, 1.5
QUANTILES = 100_000


def between_steps(edges: Floats, step: float) -> Floats:
    """Each edge lies half a step below the first value that it takes in, so that no rounding moves a value across."""
    return np.unique((np.ceil(edges / step) - 0.5) * step if step else edges)


def _empty_start(counts: Floats, variances: Floats) -> int:
    """How many of the first intervals are faint on the whole, and together hold no more than noise would."""
    faint = int(np.append(0, np.cumsum(counts - FAINT * np.sqrt(variances)))[: counts.argmax() + 1].argmin())
    is_noise = np.cumsum(counts[:faint]) < FAINT * np.sqrt(np.cumsum(variances[:faint]))
    return int(np.flatnonzero(np.append(True, is_noise))[-1])


@dataclass(frozen=True)
class Curve:
    edges: Floats
    counts: Floats
    variances: Floats

    def finer_edges(self, step: float, scale: float) -> Floats | None:
        """None if splitting is not worth another count."""
        widths = np.diff(self.edges)
        parts = self.counts // max(FULL * scale, self.counts.sum() / MOST_INTERVALS)
        # A wide interval at an end may hold one value, or a short tail, so it is split on less evidence.
        ends = [end for end in (0, -1) if widths[end] > WIDE_END * widths.sum()]
        parts[ends] = self.counts[ends] // (FULL_AT_END * scale)
        parts = np.clip(parts, 1, np.clip(np.round(widths / step), 1, WIDEST_SPLIT) if step else WIDEST_SPLIT)
        if parts.max() < 3 and parts[ends].max(initial=0) < 2:
            return None
        cuts = [
            low + width * np.arange(1, each) / each
            for low, width, each in zip(self.edges[:-1], widths, parts, strict=True)
        ]
        return np.union1d(self.edges, np.clip(between_steps(np.concatenate(cuts), step), *self.edges[[0, -1]]))

    def updated(self, edges: Floats, noisy: Counts, scale: float) -> Curve:
        """With counts between `edges`, which include its own. Empty ends fall away."""
        parents = np.searchsorted(self.edges, edges[:-1], side="right") - 1
        parts, sums = np.bincount(parents), np.bincount(parents, noisy)
        # Each interval has now been counted both whole and in parts.
        trust = self.variances / (self.variances + parts * scale**2)
        totals = np.maximum(self.counts + trust * (sums - self.counts), 0)
        estimates = noisy + ((totals - sums) / parts)[parents]
        variances = np.where(parts == 1, trust * scale**2, scale**2)[parents]
        first, last = _empty_start(estimates, variances), len(noisy) - _empty_start(estimates[::-1], variances[::-1])
        kept, parents = estimates[first:last], parents[first:last]
        counts = [onto_total(kept[parents == parent], totals[parent]) for parent in np.unique(parents)]
        return Curve(edges[first : last + 1], np.concatenate(counts), variances[first:last])

    def quantiles(self) -> Floats:
        """Of a smooth density that tapers at its ends, so that a wide interval leans towards its fuller neighbour."""
        edges, counts = self.edges, self.counts if self.counts.any() else np.ones(len(self.counts))
        span = edges[-1] - edges[0]
        below = PchipInterpolator([edges[0] - span, *edges, edges[-1] + span], np.cumsum([0, 0, *counts, 0]))
        places = np.append(np.linspace(edges[:-1], edges[1:], 32, endpoint=False).T, edges[-1])
        return np.interp((np.arange(QUANTILES) + 0.5) / QUANTILES * counts.sum(), below(places), places)


def find_curve(count_between: Callable[[Floats], Counts], edges: Floats, step: float, scale: float, rows: int) -> Curve:
    """`count_between` adds noise of `scale`. It is called `ZOOMS` times at most."""
    intervals = len(edges) - 1
    curve = Curve(edges, np.full(intervals, rows / intervals), np.full(intervals, 1e6 * float(rows) ** 2))
    for zoom in range(ZOOMS):
        finer = curve.finer_edges(step, scale) if zoom or intervals == 1 else None
        if finer is None and zoom:
            break
        edges = curve.edges if finer is None else finer
        curve = curve.updated(edges, count_between(edges), scale)
    return curve
