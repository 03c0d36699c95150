"""The classes of rows that break a rule which nearly all other rows keep, as overdrawn accounts pass their limit."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.stats import hypergeom

from tabddpm_onnx.core.columns.layout import Flags
from tabddpm_onnx.core.rules.kinds import Exclusion, Exemption, Rewrite, Rule

from ..crowd import COMMON
from .exclusions import Discretized, discretized
from .search import EXCEPTIONS, Search

FALSE_ALARMS = 0.01  # the chance that scattered slips exempt any class from a rule
MOVED_SHARE = 0.1  # of a class's rows: if fewer break a rule, it is nearer to the truth that none do
LEARNED_SHARE = 0.9  # the same for a rule with a residual, whose exceptions the network learns at any lower rate


def _breakers(rule: Rule, search: Search) -> Flags:
    """A key that is too rare to list breaks no lookup."""
    is_unlisted = np.isinf(rule.residual(search.values)) if isinstance(rule, Rewrite) else False
    return ~(rule.keeps(search.values) | is_unlisted)


def _exemptions(rule: Rule, classes: list[Discretized], is_open: Flags) -> Iterator[Exemption]:
    """Greedily, by the column that explains the most rows which are still open."""
    is_learned = isinstance(rule, Rewrite) and rule.field
    tests = sum(np.count_nonzero(each.counts) for each in classes)
    while is_open.any():
        options = []
        for each in classes:
            broken = np.bincount(each.states[is_open], minlength=len(each.counts))
            # A residual allows exceptions anyway, so naming a few rows' class would only single them out.
            least = np.maximum(LEARNED_SHARE * each.counts, COMMON - 1) if is_learned else MOVED_SHARE * each.counts
            states = np.flatnonzero((broken > least) & each.is_shared)
            if len(states):
                chances = hypergeom.sf(broken[states] - 1, len(is_open), is_open.sum(), each.counts[states])
                if len(states := states[chances * tests < FALSE_ALARMS]):
                    options.append((broken[states].sum(), each.counts[states].sum(), each, states))
        if not options:
            return
        explained, rows, best, states = max(options, key=lambda each: (each[0], -each[1]))
        is_reversed = COMMON <= explained == rows and not isinstance(rule, Exclusion)
        yield Exemption(best.name, best.levels, states.tolist(), bool(is_reversed))
        is_open = is_open & ~np.isin(best.states, states)


def with_exemptions(rules: Iterable[Rule], search: Search) -> Iterator[Rule]:
    hidden = search.context.identifying if search.context else ()
    classes = cache(lambda: [discretized(search, name) for name in search.columns if name not in hidden])
    for rule in rules:
        is_broken = _breakers(rule, search)
        is_nearly_kept = 0 < is_broken.mean() <= EXCEPTIONS
        yield replace(rule, unless=tuple(_exemptions(rule, classes(), is_broken))) if is_nearly_kept else rule
