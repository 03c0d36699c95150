"""Labels that keep a number within a narrow range, as a district does a latitude. Each end is a limit."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from tabddpm_onnx.core.columns.layout import Floats, Positions
from tabddpm_onnx.core.rules.expressions import on_grid
from tabddpm_onnx.core.rules.kinds import Formula

from ..ranges import TINY, inner_ends
from .limits import SLIPS
from .search import EVIDENCE, Search

MIN_EXPLAINED = 0.7  # of the variance of a number's ranks, for a label to get a closer look
MAX_COVERED = 0.55  # the share of rows that would lie within their bounds if labels were dealt at random
# The range of all but 1% at each end, in interquartile ranges: 2 for a square, 2.3 for a disc, and 3.4 for a bell,
# which has no edges.
MAX_TAILS = 2.9
# How far bounds lie beyond the fifth person from each end, in mean gaps between people. The least that does is taken.
MARGINS = (8, 12, 18, 27)


def _explained(labels: Positions, ranks: Floats) -> float:
    """The share of their variance. The ranks are centred."""
    return float((np.bincount(labels, ranks) ** 2 / np.bincount(labels).clip(1)).sum() / (ranks @ ranks))


def _rounded(bound: float, width: float, step: float) -> float:
    """To a round number, and then off the column's grid, so that no row has it."""
    return float(on_grid(on_grid(np.array(bound), 10.0 ** math.floor(math.log10(width / 20))), step) + step / 2)


def _bounds(search: Search, name: str, label: str) -> list[Formula]:
    applies = np.isfinite(search.values[name] + search.values[label])
    own, labels, crowd = search.values[name][applies], search.values[label][applies], search.crowd[applies]
    keys, places = np.unique(labels, return_inverse=True)
    people, ends = crowd.behind(places), np.full((2, len(keys)), np.nan)
    for place in np.flatnonzero(people >= max(TINY, 4 * crowd.min_count)):
        ends[:, place] = inner_ends(own[places == place], crowd[places == place])
    widths, step = ends[1] - ends[0], search.steps[name]
    if not (is_listed := widths > 0).any():  # a single value is for a lookup or an exclusion
        return []
    within = ((own - ends[0, places]) / np.where(is_listed, widths, np.nan)[places])[is_listed[places]]
    first, lower, upper, last = np.quantile(within, [0.01, 0.25, 0.75, 0.99])
    if last - first > MAX_TAILS * (upper - lower):
        return []
    for margin in MARGINS:
        bounds = np.outer([-np.inf, np.inf], np.ones(len(keys)))
        for side, sign in enumerate((-1, 1)):
            wider = (ends[side] + sign * (margin * widths / people + step))[is_listed]
            bounds[side, is_listed] = [_rounded(*each, step) for each in zip(wider, widths[is_listed], strict=True)]
        if ((own < bounds[0, places]) | (own > bounds[1, places])).mean() <= SLIPS:
            break
    else:
        return []
    if np.diff(np.searchsorted(np.sort(own), bounds), axis=0)[0, places].mean() > MAX_COVERED * len(own):
        return []
    lowest, highest = np.sort(bounds[:, is_listed])
    if name in search.sources([label]) and not (lowest[1:] > highest[:-1]).any():
        return []  # the label is the number's band already, and no gap lies between two bands
    tables = [{"keys": [keys[is_listed].tolist()], "values": each[is_listed].tolist()} for each in bounds]
    lows, highs = (["label", table | {"is_complete": False}, label] for table in tables)
    free = ((name, step, *search.ends(name)),)
    return [
        Formula(target=name, step=0.0, expression=lows, low=0.0, adjustable=free),
        Formula(target=name, step=0.0, expression=highs, high=0.0, adjustable=free),
    ]


def find_bounds(search: Search) -> Iterator[Formula]:
    """For each number that is drawn freely, by the label that says most about it."""
    labels = {label: np.nan_to_num(search.sample[label] + 1).astype(int) for label in search.of_kind("category")}
    for name in search.of_kind("number") if labels else ():
        own = search.sample[name][applies := np.isfinite(search.sample[name])]
        if name in search.settled or len(np.unique(own)) < 2 * EVIDENCE:
            continue
        ranks = rankdata(own) - (len(own) + 1) / 2
        explained = {label: _explained(codes[applies], ranks) for label, codes in labels.items()}
        likely = [label for label in labels if explained[label] >= MIN_EXPLAINED]
        found = (_bounds(search, name, label) for label in sorted(likely, key=lambda label: -explained[label]))
        yield from next(filter(None, found), [])
