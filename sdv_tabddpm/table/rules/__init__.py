"""Find the rules that a table's rows keep, from their values alone. docs/rules.md explains the search."""

from __future__ import annotations

import graphlib
import heapq
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.column import Column
from tabddpm_onnx.core.rules.kinds import Cycle, Formula, Rewrite, Rule

from ...schema.entities import NOBODY, codes_of, combined
from ..context import Context
from ..crowd import COMMON, Crowd, crowd_of
from . import across
from .adjustable import with_adjustable
from .curved import curved_formulas
from .exemptions import with_exemptions
from .formulas import judge, rates_within, with_range
from .lookups import lookups
from .periods import period_lookups
from .search import Candidate, Search
from .terms import Proposer
from .words import Words

MIN_ROWS = 30
MAX_COLUMNS = 100  # searched together; a wider table is searched in blocks of neighbours, in linear time
MAX_FORMULAS = 3  # for one column
TELLING = 0.8  # of the rows that repeat have their own value of a number or a date, if they are copied


def _choose_formulas(search: Search) -> None:
    """Greedily: exact ones first, and then by the bits that they save."""
    queue: list[tuple[int, float, int, int, Candidate]] = []
    arrival = itertools.count()

    proposer, seen, looked_closer = Proposer(search), set(), set()

    def offer(candidate: Candidate | None) -> None:
        if candidate and across.is_sound(candidate.rule, search):
            rivals = len(search.formulas(candidate.rule.target))
            # A sum without exceptions goes first, or its column would be rebuilt from one that has some.
            is_flawless = not candidate.is_partial and search.columns[candidate.rule.target].kind == "number"
            heapq.heappush(
                queue,
                (int(not is_flawless) if candidate.is_exact else 2, -candidate.gain, next(arrival), rivals, candidate),
            )

    def consider(formulas: Iterable[Formula]) -> None:
        for formula in formulas:
            if repr(formula) not in seen:
                seen.add(repr(formula))
                offer(judge(formula, search))

    for name in search.own:
        consider(proposer.of(name))
    for each in (*lookups(search), *period_lookups(search)):
        offer(each)
    are_curves_due = True
    while queue or are_curves_due:
        if are_curves_due and (not queue or not queue[0][-1].is_exact):  # a curve would only mimic an exact formula
            are_curves_due = False
            for each in curved_formulas(search):
                offer(each)
            continue
        *_, rivals, candidate = heapq.heappop(queue)
        rule, target = candidate.rule, candidate.rule.target
        earlier = len(search.formulas(target))
        if target in search.settled or earlier == MAX_FORMULAS:
            continue
        if target in search.sources(rule.inputs):  # it may have hidden a formula that makes no circle
            consider(proposer.of(target) if candidate.is_exact else [])
            continue
        if earlier > rivals:  # less is left to save by now
            offer(judge(replace(rule, levels=()), search))
            continue
        is_whole = candidate.is_exact or not candidate.is_partial
        if is_whole and not candidate.is_exact and target not in looked_closer:
            looked_closer.add(target)
            offer(candidate)
            consider(proposer.with_shares(rule))
            continue
        learned = search.learn(
            with_range(rule, search.values, search.crowd) if not candidate.is_exact and is_whole else rule
        )
        assert isinstance(learned, Formula)
        search.bits[target] = search.bits[target] * np.isnan(search.sample[learned.field or ""])
        if is_whole:
            search.settled.add(target)
            consider(rates_within(learned, search))
            for name in search.of_kind("number"):  # a tax, being so like its base, hides how that is made
                if name in learned.inputs and name in search.own and name not in search.settled:
                    consider(proposer.anything.exact_sum(name))


def _in_order(search: Search) -> list[Rewrite]:
    """Each column after its inputs. Within one: a narrow residual, then its cycles, then its exact values."""
    inputs = {name: {each for rule in search.formulas(name) for each in rule.inputs} for name in search.columns}
    places = {
        name: place
        for place, name in enumerate(
            graphlib.TopologicalSorter({k: sorted(v) for k, v in inputs.items()}).static_order()
        )
    }

    def turn(numbered: tuple[int, Rewrite]) -> tuple[int, int, int]:
        number, rule = numbered
        if isinstance(rule, Cycle):
            return places[rule.target], 1, number
        return places[rule.target], 2 if rule.levels else 0, -number

    return [rule for _, rule in sorted(enumerate(search.rewrites), key=turn)]


def _rules_of(search: Search) -> list[Rule]:
    _choose_formulas(search)
    across.learn_steps(search)
    checks = list(across.checks(search))  # at once, since finding them adds cycles to the rewrites
    rules = [*with_adjustable(_in_order(search), search), *checks]
    return across.finished(list(map(Words(search).named, with_exemptions(rules, search))), search)


def _without_copies(plain: pd.DataFrame, columns: Mapping[str, Column], crowd: Crowd) -> tuple[pd.DataFrame, Crowd]:
    """A copy of a row is no further evidence. Rows of a few labels or small numbers are equal by chance, and are."""
    codes = {name: codes_of(plain[name]) + 1 for name in columns}
    kinds = combined(list(codes.values()))
    _, firsts, counts = np.unique(kinds, return_index=True, return_counts=True)
    repeated = firsts[counts > 1]
    measures = [name for name, column in columns.items() if column.kind != "category"]
    telling = [name for name in measures if len(np.unique(codes[name][repeated])) >= TELLING * len(repeated)]
    if len(repeated) < COMMON or len(columns) < 3 or not telling:
        return plain, crowd
    is_blank = ~np.any([codes[name] for name in telling], axis=0)
    kinds = combined([kinds, np.where(is_blank, np.arange(len(kinds)), NOBODY)])
    return plain.take(np.unique(kinds, return_index=True)[1]).reset_index(drop=True), crowd.merged(kinds)


def find_rules(
    plain: pd.DataFrame,
    columns: Mapping[str, Column],
    crowd: Crowd | None = None,
    *,
    is_rounded: bool = True,
    context: Context | None = None,
) -> list[Rule]:
    """In the order in which they are applied."""
    names = [name for name, column in columns.items() if column.kind != "generated" and name in plain]
    names = [name for name in names if plain[name].nunique(dropna=False) > 1 and name != (context and context.moment)]
    crowd = crowd_of(plain, crowd)
    if names and not context:
        plain, crowd = _without_copies(plain, {name: columns[name] for name in names}, crowd)
    if len(plain) < MIN_ROWS or not names:
        return order_rules(plain, columns, crowd, is_rounded=is_rounded, context=context)
    blocks = np.array_split(np.array(names, dtype=object), -(-len(names) // MAX_COLUMNS))
    searches = (Search(plain, {name: columns[name] for name in block}, crowd, is_rounded, context) for block in blocks)
    return [rule for search in searches for rule in _rules_of(search)]


def order_rules(
    plain: pd.DataFrame,
    columns: Mapping[str, Column],
    crowd: Crowd | None,
    *,
    is_rounded: bool,
    context: Context | None,
) -> list[Rule]:
    """Where no rules are searched for, siblings still step from one to the next in their order."""
    if not context or not context.order or context.order not in columns:  # as when only further parents are drawn
        return []
    search = Search(plain, {context.order: columns[context.order]}, crowd_of(plain, crowd), is_rounded, context)
    across.learn_steps(search)
    return across.finished([Words(search).named(rule) for rule in search.rewrites], search)
