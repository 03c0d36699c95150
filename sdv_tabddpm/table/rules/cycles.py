"""Calendars and grids: where a value lies within a day, a week, a month or a round number."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammaln

from tabddpm_onnx.core.columns.layout import Floats
from tabddpm_onnx.core.rules.expressions import DAY
from tabddpm_onnx.core.rules.kinds import Cycle, Rewrite

from ..curves import is_mostly_ties
from ..fields import spikes_of
from .formulas import with_range
from .search import EVIDENCE, Search

CALENDAR_BITS, NUMBER_BITS = 0.02, 0.5  # to be saved in each row; chance is ruled out apart from these
FINEST_STEP = 1e-3  # finer endings come from arithmetic, and nobody reads them
ROWS = 20_000


def _length(cycle: Cycle) -> float:
    return cycle.tick * cycle.places


def is_strict(cycle: Rewrite) -> bool:
    """Whether it rules places out, rather than only weighs them."""
    assert isinstance(cycle, Cycle)
    return (len(cycle.levels) or cycle.high - cycle.low + 1) <= 0.9 * cycle.places


def _gain(cycle: Cycle, values: Floats) -> float:
    """Bits saved in each row by knowing how the places are used, where each place is learned from the rows before."""
    places = cycle.places
    residual = cycle.residual({cycle.target: values})
    if cycle.tick * places == DAY:  # hours differ, not seconds
        residual, places = residual * min(24, places) // places, min(24, places)
    counts = np.unique(residual, return_counts=True)[1]
    priors = np.array([[1.0], [10.0], [100.0], [places / 2]])  # how many rows an even use counts for
    nats = gammaln(len(values) + priors[:, 0]) - gammaln(priors[:, 0])
    bits = (nats - (gammaln(counts + priors / places) - gammaln(priors / places)).sum(1)).min() / np.log(2)
    return float(np.log2(places) - (bits + EVIDENCE + 5) / len(values))


def _best(cycles: list[Cycle], values: Floats, margin: float) -> Iterator[Cycle]:
    """A later cycle must beat an earlier one by the margin too. Each must come round several times."""
    best, most, spread = None, 0.0, np.ptp(np.quantile(values, [0.25, 0.75]))
    for cycle in cycles:
        if 2 * _length(cycle) <= spread and (gain := _gain(cycle, values)) >= most + margin:
            best, most = cycle, gain
    yield from [best] if best else []


def _cycles_of(search: Search, name: str) -> Iterator[Cycle]:
    """In the order in which they are applied."""
    step, values = search.steps[name], search.values[name][np.isfinite(search.values[name])]
    distinct = np.unique(values[~np.isin(values, spikes_of(values))])
    if not step or len(distinct) < 10 or np.abs(distinct).max() / step > 2**52:
        return

    def cycle(tick: float, period: Any) -> Cycle:
        return Cycle(target=name, step=step, tick=tick, period=period)

    grid = search.grids[name]
    if search.columns[name].kind == "date":
        if step < DAY:
            yield from _best([cycle(step, round(DAY / step))], values[:ROWS], CALENDAR_BITS)
        days = [cycle(DAY, period) for period in (7, "month", "month end")]
        yield from _best(days, values[:ROWS], CALENDAR_BITS)
        if grid * step in (DAY, 7 * DAY):
            return
    elif step >= FINEST_STEP and not is_mostly_ties(search.values[name], search.crowd) and name not in search.settled:
        # Ties are the curve's to learn, so each value counts once.
        some = distinct[:: 1 + len(distinct) // ROWS]
        uneven = _best([cycle(step, 10**power) for power in range(1, 7) if 10**power > grid], some, NUMBER_BITS)
        yield from (each for each in uneven if _gain(each, some) >= np.log2(grid) + NUMBER_BITS)
    if grid > 1 and (len(distinct) - 1) * np.log2(grid) >= EVIDENCE + 5:
        yield cycle(step, grid)


def find_cycles(search: Search) -> Iterator[Rewrite]:
    """Those that are only checked. The others become the search's rewrites."""
    for name in search.of_kind("number", "date"):
        formulas = search.formulas(name) if name in search.settled else []
        for cycle in _cycles_of(search, name):
            rule = with_range(cycle, search.values, search.crowd)
            # Moving a value that a formula has placed is harmless only where the formula leaves that much room.
            is_free = all(not each.levels and _room(search, each) >= _length(cycle) for each in formulas)
            if is_free and (formulas or not is_mostly_ties(search.values[name], search.crowd) or len(rule.levels) == 1):
                search.learn(rule)
            elif search.columns[name].kind == "date" and is_strict(rule):
                yield replace(rule, field=None)


def _room(search: Search, formula: Rewrite) -> float:
    """How far the formula's residual moves its target in a typical row."""
    residual = search.sample[formula.field or ""]
    low, high = (formula.rebuilt(search.sample, end) for end in np.nanquantile(residual, [0.05, 0.95]))
    return float(np.nanmedian(np.abs(high - low)))
