"""What may move so that a formula meets a condition on its target, and in which order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tabddpm_onnx.core.columns.layout import Floats
from tabddpm_onnx.core.rules.kinds import Formula, Rewrite

from .search import Search
from .terms import ROWS, typical

WEAK = 0.1  # of how much the target differs between rows: a term that moves it less is weak


def _steps(sources: set[str], search: Search) -> dict[str, float]:
    """Of the free columns and residuals among those, the most finely graded first."""
    steps = {name: search.unit(name) for name in search.of_kind("number", "date") if name in sources - search.settled}
    steps |= {
        each.field or "": each.grain for name in sorted(sources) for each in search.formulas(name) if not each.levels
    }
    distinct = {name: np.unique(search.values[name][~np.isnan(search.values[name])]) for name in steps}
    # Between a few scattered levels lie values that no row has.
    names = [name for name, each in distinct.items() if len(each) > 30 or np.ptp(each) < 1.2 * len(each) * steps[name]]
    return {name: steps[name] for name in sorted(names, key=lambda name: -len(distinct[name]))}


def _changes(name: str, chain: Sequence[Formula], search: Search) -> Floats:
    """Of the last formula's target before it is rounded, if each row had another's value of `name`."""
    real = search.head(ROWS)
    values = real | {name: np.roll(real[name], 1)}
    for rule in chain[:-1]:
        rebuilt = rule.rebuilt(values, values[rule.field or ""])
        values[rule.target] = np.where(np.isfinite(rebuilt), rebuilt, values[rule.target])
    last = replace(chain[-1], step=0.0)
    return last.rebuilt(values, real[last.field or ""]) - last.rebuilt(real, real[last.field or ""])


def _mean_size(changes: Floats) -> float:
    return float(np.abs(changes[np.isfinite(changes)]).sum() / max(1, np.isfinite(changes).sum()))


def with_adjustable(rewrites: Sequence[Rewrite], search: Search) -> Iterator[Rewrite]:
    """`rewrites` are in their order. Weak terms come last, or not at all if the target's rounding hides them."""
    for rule in rewrites:
        if not isinstance(rule, Formula) or rule.is_lookup:
            yield rule
            continue
        sources = search.sources(rule.inputs) & set(search.own)
        chain = [*(each for each in rewrites if isinstance(each, Formula) and each.target in sources), rule]
        steps, own = _steps(sources, search), search.values[rule.target][:ROWS]
        changes = {name: _changes(name, chain, search) for name in steps}
        strong = [name for name in steps if _mean_size(changes[name]) >= WEAK * _mean_size(own - np.roll(own, 1))]
        weak = [name for name in steps if name not in strong and not 0 < typical(changes[name]) < 0.99 * rule.step]
        adjustable = tuple((name, steps[name], *search.ends(name)) for name in strong + weak)
        yield replace(rule, adjustable=adjustable, weak=weak, is_dated=rule.target in search.of_kind("date"))
