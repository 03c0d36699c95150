"""Rules that reach across rows: they read a parent's or a sibling's value, which they cannot change."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from tabddpm_onnx.core.columns.layout import Floats
from tabddpm_onnx.core.drawing.pipeline import is_context, readable
from tabddpm_onnx.core.families.siblings import LEFT, POSITION
from tabddpm_onnx.core.rules.kinds import Exclusion, Formula, Rule

from ..crowd import COMMON
from ..fields import spikes_of
from .bits import bits_of_choices
from .bounds import find_bounds
from .cycles import find_cycles
from .exclusions import find_exclusions
from .formulas import with_range
from .limits import find_limits
from .search import EVIDENCE, Search

STEP_BITS = 0.6  # that a step must save. Errors add up along a family, so it pays sooner than other formulas
PLACES = frozenset({POSITION, LEFT})  # these compare with any small number, by accident


def is_sound(rule: Formula, search: Search) -> bool:
    """It leaves context alone, and is no list of real parents."""
    context = search.context
    if not context or is_context(rule.target):
        return not context
    if rule.is_lookup and len(rule.inputs) > 1 and PLACES.intersection(rule.inputs):
        return False
    if not rule.is_lookup or context.inherited.isdisjoint(rule.inputs):
        return True
    families = context.families.max() + 1
    return context.identifying.isdisjoint(rule.inputs) and COMMON * len(rule.expression[1]["values"]) <= families


def _correlation(first: Floats, second: Floats) -> float:
    """Of ranks; zero if either is constant."""
    return float(spearmanr(first, second).statistic) if np.ptp(first) and np.ptp(second) else 0.0


def _step(name: str, last: str, search: Search) -> tuple[Formula, float]:
    """The best way to draw a column from the last sibling's, and the bits that it saves."""
    applies = np.isfinite(search.sample[name] + search.sample[last])
    for earlier in search.formulas(name):
        applies &= np.isnan(search.sample[earlier.field or ""])
    own, before = search.sample[name][applies], search.sample[last][applies]
    rule = Formula(target=name, step=search.steps[name], expression=last)
    if applies.sum() < 2 * EVIDENCE:
        return rule, 0.0
    if search.columns[name].kind == "category" or len(spikes_of(own)):  # a step would blur common values
        saved = bits_of_choices(own) * (own == before) - bits_of_choices(own == before)
        return replace(rule, levels=(0.0,)), float(saved.mean())
    likeness = _correlation(own, before)
    saved = -0.5 * math.log2(max(1e-9, 1 - max(0, likeness) ** 2))
    if search.columns[name].kind == "date":
        return rule, saved
    # From the last value alone, a briefly trained network would wander off. This leans to the middle as real rows do.
    weight = round(20 * likeness) / 20
    base = weight * before + (rest := float(f"{(1 - weight) * np.median(own):.2g}"))
    rule = replace(rule, expression=["+", ["*", weight, last], rest]) if weight < 1 else rule
    if np.nanmin(search.values[name]) <= 0 or weight <= 0:
        return rule, saved
    grows = [abs(_correlation(np.abs(left), base)) for left in (own - base, np.log(own / base))]
    return replace(rule, by="*" if grows[1] < grows[0] else "+"), saved


def learn_steps(search: Search) -> None:
    """Where no formula is better, a column that moves slowly is drawn as its change from the last sibling's.

    So is the one that orders them, however it moves.
    """
    if not (context := search.context):
        return
    for name, last in context.previous.items():
        if name not in search.own or last not in search.columns or name in search.settled:
            continue
        if name == context.order:
            rule = Formula(target=name, step=search.steps[name], expression=last)
        else:
            rule, saved = _step(name, last, search)
            if saved < STEP_BITS:
                continue
        if rule.levels:
            search.learn(rule)
        elif np.isfinite(rule.residual(search.values)).any():
            search.learn(with_range(rule, search.values, search.crowd))
            search.settled.add(name)


def _is_shown_by_families(rule: Exclusion, search: Search) -> bool:
    """Siblings share their ancestors and resemble each other, so a family has one chance to break the rule."""
    assert search.context
    for side in (side for side, name in enumerate(rule.names) if name in search.context.inherited):
        chances = (~rule.allowed.T if side else ~rule.allowed) @ np.array(rule.shares[1 - side])
        of_rows = pd.Series(chances[rule.states(search.context.values, side)])
        return bool(of_rows.groupby(search.context.families).max().sum() >= 2 * COMMON)
    return True


def checks(search: Search) -> Iterator[Rule]:
    """Cycles, limits and exclusions."""
    if not (context := search.context):
        yield from (*find_cycles(search), *find_limits(search), *find_bounds(search), *find_exclusions(search))
        return
    yield from find_cycles(search.without(context.values))
    # A first child has no sibling, so what its siblings' limits imply of the parent's must still be checked.
    views = search.without(context.inherited | PLACES), search.without(context.values.keys() - context.inherited)
    limits = {(rule.target, rule.expression, rule.by): rule for view in views for rule in find_limits(view)}
    for rule in limits.values():
        if not is_context(rule.target) or (rule.by == "+" and not is_context(rule.expression)):
            yield rule
    yield from find_bounds(search.without(context.values))
    view = search.without(())
    view.values = {name: values for name, values in search.values.items() if name not in context.identifying}
    for exclusion in find_exclusions(view):
        if not all(map(is_context, exclusion.names)) and _is_shown_by_families(exclusion, search):
            yield exclusion


def finished(rules: list[Rule], search: Search) -> list[Rule]:
    """In the user's words, and with each limit moving the row's own column."""
    result = []
    for rule in rules:
        if isinstance(rule, Formula) and is_context(rule.target):
            free = rule.expression, search.steps[rule.expression], *search.ends(rule.expression)
            rule = replace(
                rule, target=rule.expression, expression=rule.target, low=-np.inf, high=-rule.low, adjustable=(free,)
            )
        text = rule.text
        for name in sorted(rule.columns, key=len, reverse=True):  # by name, since a label may be a hashtag too
            text = text.replace(name, readable(name))
        result.append(replace(rule, text=text))
    return result
