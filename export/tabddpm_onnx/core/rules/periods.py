"""Keep a label that follows a date in most rows, at the share of rows that the network drew."""

from __future__ import annotations

import numpy as np

from ..columns.layout import Floats
from .expressions import DAY, Values, evaluate
from .kinds import Formula
from .repair import Fixed, next_chances, pick

SHIFTS = DAY * np.outer(np.unique(np.geomspace(1, 200, 24).round()), [1, -1]).ravel()  # the shortest first


def move_date(rule: Formula, drawn: Values, settled: Fixed, ends: tuple[float, float]) -> Values:
    """New dates, as far inside their label's period as they lay outside, or the reverse for an exception.

    A new label would not suit the rest of its row.
    """
    if len(rule.inputs) > 1:  # the network sees a gap between two dates as it is
        return {}
    [name] = rule.inputs
    is_exception = np.isnan(drawn[rule.field or ""])
    is_wrong = np.where(is_exception, rule.residual(drawn) == 0, ~rule.keeps(drawn)) & ~settled[name]
    is_wrong &= ~is_exception | np.isin(drawn[rule.target], np.flatnonzero(rule.expression[1]["exceptions"]))
    dates, labels = drawn[name][is_wrong, None], drawn[rule.target][is_wrong, None]

    def fits(options: Floats) -> np.ndarray:
        is_inside = evaluate(rule.expression, {name: options}) == labels
        return (is_inside != is_exception[is_wrong, None]) & (options.clip(*ends) == options)

    is_fit = fits(dates + SHIFTS)
    shifts = (SHIFTS[is_fit.argmax(axis=1)] * is_fit.any(axis=1))[:, None]
    moved = drawn[name].copy()
    moved[is_wrong] = (dates + shifts * (1 + fits(dates + 2 * shifts)))[:, 0]
    return {name: moved}


def set_apart(rule: Formula, values: Values, settled: Fixed, chances: Floats) -> Values:
    """Other labels for the exceptions that still have their date's label, and so would be no exceptions."""
    shares, labels = rule.expression[1]["exceptions"], values[rule.target].copy()
    rows = np.flatnonzero(np.isnan(values[rule.field or ""]) & ~settled[rule.target] & (rule.residual(values) == 0))
    weights = shares * (np.arange(len(shares)) != labels[rows, None])
    labels[rows] = np.where(weights.any(axis=1), pick(weights, next_chances(1 - chances[rows])), labels[rows])
    return {rule.target: labels}
