"""Judge a formula by what it leaves of its target: a few levels in some rows, or something narrow in all."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tabddpm_onnx.core.columns.layout import Floats
from tabddpm_onnx.core.rules.expressions import DAY, Expression, Values, decimals_of, evaluate, names_in
from tabddpm_onnx.core.rules.kinds import Cycle, Formula, Rewrite

from ..crowd import COMMON, Crowd, crowd_of
from ..curves import mostly_repeats
from ..ranges import SECONDS, outer_bounds
from .bits import bits_of, bits_of_choices
from .search import EVIDENCE, EXCEPTIONS, SAMPLE_ROWS, Candidate, Search
from .terms import TERM_BITS

MARGIN = 2.5  # bits that a formula must save where it applies; a network learns any weaker link by itself
MIN_SHARE = 0.04  # of the rows that have a value to learn, for a formula with exceptions
MAX_LEVELS = 64
MAX_PARTIAL_LEVELS = 8
SCATTERED_RARE = 0.15  # the share of rows whose rare residual may give way to a common one


def _around(rule: Rewrite, residual: Floats, crowd: Crowd) -> list[float]:
    if isinstance(rule, Formula):
        return outer_bounds(residual, SECONDS if rule.by == "+" and rule.is_dated else (), crowd)
    assert isinstance(rule, Cycle)
    # A place in a cycle is no row's value, but for a time of day, which is widened to whole hours.
    ticks = max(1, 3600 // rule.tick) if rule.tick * rule.places == DAY else 1
    return [float(residual.min() // ticks * ticks), float((residual.max() // ticks + 1) * ticks - 1)]


def with_range(rule: Rewrite, values: Values, crowd: Crowd | None = None) -> Rewrite:
    """The rule, allowing the residuals that it has in `values`, but for those of far outliers.

    They are listed if nearly all are common. A range serves as well unless they are scattered.
    """
    residual = rule.residual(values)
    residual, crowd = residual[is_finite := np.isfinite(residual)], crowd_of(residual, crowd)[is_finite]
    distinct, counts = np.unique(residual, return_counts=True)
    low, high = _around(rule, residual, crowd)
    is_listed = crowd.is_common(distinct, residual)
    is_scattered = np.ptp(distinct) > 2 * len(distinct) * np.diff(distinct).min(initial=np.inf)
    spared = max(COMMON - 1, (SCATTERED_RARE if is_scattered else EXCEPTIONS) * len(residual))
    if isinstance(rule, Formula) and rule.is_curve and len(distinct) > 1:  # its errors are no levels
        return replace(rule, levels=(), low=low, high=high)
    if not 0 < is_listed.sum() <= MAX_LEVELS or counts[~is_listed].sum() > spared or not mostly_repeats(counts):
        return replace(rule, levels=(), low=low, high=high)
    order = np.argsort(-counts, kind="stable")
    rule = replace(rule, levels=tuple(distinct[order[is_listed[order]]].tolist()))
    return rule if is_listed.all() else replace(rule, low=low, high=high)


def _common_residuals(formula: Formula, search: Search) -> tuple[float, ...]:
    """Those that save bits, each in the rows that the ones before it leave."""
    bits, values = search.bits[formula.target], search.sample
    residual = formula.residual(values)
    is_open = np.isfinite(residual) & ~search.is_spike(formula.target) & (bits > 0)
    distinct, counts = np.unique(residual[is_open], return_counts=True)
    options = distinct[np.argsort(-counts, kind="stable")[: min(2 * MAX_PARTIAL_LEVELS, (counts > 1).sum())]].tolist()
    if formula.by == "*" and is_open.any():  # the largest rows show a rate most exactly
        largest = np.argsort(np.abs(values[formula.target][is_open]))[-5:]
        options += np.unique(residual[is_open][largest]).tolist()
    exact, slack = formula.exact_residual(values)
    covers = {level: np.abs(exact - level) <= slack for level in options}
    # Rounding lets a rate near 1 cover the rows that are equal, and a few more by chance.
    ease = {level: 1 + EXCEPTIONS * (formula.by == "*" and level == 1) for level in options}
    levels: list[float] = []
    rows = is_open.sum()
    while covers and len(levels) < MAX_PARTIAL_LEVELS:
        level = max(covers, key=lambda level: (covers[level] & is_open).sum() * ease[level])
        is_covered = covers.pop(level) & is_open
        count = is_covered.sum()
        if count < max(COMMON, MIN_SHARE * rows / 2) or bits[is_covered].mean() < np.log2(rows / count) + MARGIN * bool(
            levels
        ):
            break
        is_neutral = level == (formula.by == "*")  # which is nobody's value
        if not is_neutral and search.crowd[:SAMPLE_ROWS][is_covered].count() < search.crowd.to_list:
            continue
        levels.append(level)
        is_open &= ~is_covered
    return tuple(levels)


def _awkwardness(expression: Expression) -> float:
    """In bits. Of formulas that say the same, a short one wins, and a total is made from its parts."""
    if not isinstance(expression, list):
        return 0.02 * isinstance(expression, str) + TERM_BITS * (expression == -1)
    return sum(map(_awkwardness, expression[1:])) + TERM_BITS * (expression[0] == "/") + 0.01


def _is_a_factor(formula: Formula, values: Values) -> bool:
    """A quotient that always comes out even is the factor of a product, and dividing drawn values would not."""
    is_quotient = isinstance(formula.expression, list) and formula.expression[0] == "/" == formula.by.replace("*", "/")
    if not is_quotient or not names_in(formula.expression[2]):
        return False
    return bool(np.isclose(formula.exact_residual(values)[0], formula.levels[0], rtol=1e-9).mean() > 0.9)


def _units(formula: Formula, search: Search) -> Floats:
    """For each row, the change in the residual that moves the target by its least difference."""
    base = evaluate(formula.expression, search.sample)
    with np.errstate(divide="ignore"):
        return search.unit(formula.target) / (np.abs(base) if formula.by == "*" else np.ones(len(base)))


def _is_less_spread(formula: Formula, search: Search) -> bool:
    """A residual would scatter its target if it is cheap only for its ties, or divides by what can cross zero."""
    base = evaluate(formula.expression, search.sample)
    if formula.by == "*" and np.nanmin(base) < 0 < np.nanmax(base):
        return False
    residual = formula.residual(search.sample)
    applies = np.isfinite(residual)
    own, window = search.sample[formula.target][applies], [applies.sum() // 8]
    before = bits_of(own, search.unit(formula.target), window)
    return bool((before - bits_of(residual[applies], _units(formula, search)[applies], window)).mean() > 0)


def judge(formula: Formula, search: Search) -> Candidate | None:
    values, target = search.sample, formula.target
    residual, bits = formula.residual(values), search.bits[target]
    applies = ~np.isnan(residual)
    if np.isfinite(residual).sum() < 2 * EVIDENCE:
        return None
    if formula.by == "+" and np.spacing(np.nanmedian(np.abs(residual))) > 10 * search.unit(target):
        return None  # beside so large a term, floats lose the target
    levels = _common_residuals(formula, search)
    partial = replace(formula, levels=levels)
    left = partial.allowed_residual(values)[applies] if levels else np.full(applies.sum(), np.nan)
    bits, is_covered, is_open = bits[applies], ~np.isnan(left), ~search.is_spike(target)[applies]
    saved = np.where(is_covered, bits, 0) - bits_of_choices(left)
    price = _awkwardness(formula.expression) + 0.1 * (formula.by == "*")

    def candidate(rule: Rewrite, saved: Floats, is_exact: bool, is_partial: bool) -> Candidate:
        assert isinstance(rule, Formula)
        return Candidate(rule, float(saved.sum() / len(applies)) - price, is_exact, is_partial)

    own = values[target][applies]
    varied = len(own) - np.unique(own, return_counts=True)[1].max()
    if len(levels) == 1 and (~is_covered).sum() <= min(EXCEPTIONS * len(own), varied / 10) and varied >= EVIDENCE:
        return None if _is_a_factor(partial, values) else candidate(partial, saved, True, not is_covered.all())

    # What is left is judged without the covered rows, whose ties would make all their neighbours look near.
    rest, unit = (part[applies][~is_covered] for part in (partial.residual(values), _units(formula, search)))
    digits = decimals_of(rest[np.isfinite(rest)]) if formula.by == "*" and len(rest) else None
    grain = 10.0**-digits if digits is not None and 10.0**-digits > 3 * np.median(unit) else 0.0
    saved_in_all = saved.copy()
    saved_in_all[~is_covered] += (more := np.nan_to_num(bits[~is_covered] - bits_of(rest, np.maximum(unit, grain))))
    is_narrow = not len(rest) or more.mean() >= MARGIN
    needed = MARGIN + price + TERM_BITS * (len(formula.inputs) - 1) + 40 / len(own)
    if is_narrow and not search.formulas(target) and saved_in_all.mean() >= needed and _is_less_spread(partial, search):
        is_two_sided = formula.by == "+" and np.nanmin(residual) < 0 < np.nanmax(residual)
        return candidate(replace(partial, grain=grain), saved_in_all - TERM_BITS * is_two_sided, False, False)
    helped = (is_covered & is_open & (bits > 0)).sum()
    if helped >= max(EVIDENCE, MIN_SHARE * is_open.sum()) and saved[is_open].sum() >= (MARGIN + price) * helped + 40:
        return candidate(partial, saved, False, True)
    return None


def rates_within(total: Formula, search: Search) -> Iterator[Formula]:
    """One part of a sum as a share of all the others, as a tip or a tax is."""
    if isinstance(total.expression, list) and total.expression[0] == "+" == total.by:
        for part in total.expression[1:]:
            if isinstance(part, str) and (len(total.expression) > 3 or len(total.levels) != 1):
                others = [each for each in total.expression if each != part]
                yield Formula(target=part, step=search.steps[part], expression=[*others, total.field], by="*")
