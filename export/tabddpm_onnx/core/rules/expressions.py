"""Formulas as JSON: a name, a constant, or `[operation, *arguments]`.

They work on floats. A category is its position in its column's list, a date is seconds on its own zone's clock, and a
missing number or date is NaN.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..columns.layout import Floats

Expression = Any
Values = dict[str, Floats]
DAY = 86_400.0
HALF_SLACK = 1e-7  # of a step: a half that floats have left just short is still a half


def on_grid(values: Floats, step: float) -> Floats:
    """The nearest multiples of `step`, without the dust that floats leave. A step of 0 changes nothing.

    Halves go up, as in a business's sums. Sent to the even side, a column of them would lose every odd last digit.
    """
    if not step:
        return values
    multiples = np.floor(values / step + 0.5 + HALF_SLACK) * step
    return multiples if step >= 1 else multiples.round(math.ceil(-math.log10(step)) + 2)


def decimals_of(values: Floats) -> int | None:
    present = values[~np.isnan(values)]
    return next((digits for digits in range(10) if np.array_equal(present.round(digits), present)), None)


def _recount(counts: Floats, unit: str, new_unit: str) -> Floats:
    whole = np.floor(np.nan_to_num(counts, posinf=0, neginf=0)).astype("int64").astype(f"datetime64[{unit}]")
    return np.where(np.isfinite(counts), whole.astype(f"datetime64[{new_unit}]").astype("int64"), np.nan)


def month_number(seconds: Floats) -> Floats:
    """Months since January 1970."""
    return _recount(seconds, "s", "M")


def month_start(months: Floats) -> Floats:
    return _recount(months, "M", "s")


def day_of_month(seconds: Floats) -> Floats:
    return (seconds - month_start(month_number(seconds))) // DAY + 1


def _whole_months(start: Floats, end: Floats) -> Floats:
    return month_number(end) - month_number(start) - (day_of_month(end) < day_of_month(start))


def _months_later(start: Floats, months: Floats) -> Floats:
    """On the same day of the month, or on the last if there is no such day."""
    month = month_number(start) + months
    return np.minimum(month_start(month) + (day_of_month(start) - 1) * DAY, month_start(month + 1) - DAY) + start % DAY


def _weekday(seconds: Floats) -> Floats:
    """Monday is 0."""
    return (seconds // DAY + 3) % 7


def _day_of_year(seconds: Floats) -> Floats:
    return (seconds - month_start(month_number(seconds) // 12 * 12)) // DAY + 1


def paired(*keys: Any) -> Any:
    """One or two keys as one array. numpy orders complex numbers by one part and then the other."""
    return np.asarray(keys[0], dtype=float) + 1j * np.asarray(keys[1] if keys[1:] else 0, dtype=float)


def _lookup(table: Mapping[str, Any], *keys: Floats) -> Floats:
    """An unlisted key gives infinity if the table is complete, and else NaN, to which no rule applies."""
    listed, wanted = paired(*table["keys"]), paired(*keys)
    places = np.searchsorted(listed, wanted).clip(max=len(listed) - 1)
    unlisted = np.where(np.isnan(wanted) | (not table["is_complete"]), np.nan, np.inf)
    return np.where(listed[places] == wanted, np.asarray(table["values"], dtype=float)[places], unlisted)


def curve_terms(axes: Sequence[Any], powers: Sequence[Sequence[int]], numbers: Sequence[Floats]) -> Floats:
    """(terms, rows). Each axis says whether a number's logarithm is taken, and then its centre and its scale."""
    terms = np.ones((len(powers), len(numbers[0])))
    for (is_log, centre, scale), number, own in zip(axes, numbers, np.transpose(powers), strict=True):
        place = ((np.log(np.where(number > 0, number, np.nan)) if is_log else number) - centre) / scale
        terms *= np.vander(place, own.max() + 1, increasing=True).T[own]
    return terms


def _curve(table: Mapping[str, Any], label: Any, *numbers: Floats) -> Floats:
    """A polynomial for each listed label, or e to its power."""
    terms, result = curve_terms(table["axes"], table["powers"], numbers), np.nan
    for key, weights in zip(table["keys"], table["weights"], strict=True):
        # Term by term, since a matrix product's last digit depends on the other rows.
        result = np.where(label == key, sum(map(operator.mul, weights, terms)), result)  # type: ignore[assignment]
    return np.exp(result) if table["is_log"] else np.asarray(result)


DATE_PARTS = {
    "year": lambda seconds: month_number(seconds) // 12 + 1970,
    "month": lambda seconds: month_number(seconds) % 12 + 1,
    "month number": month_number,
    "week": lambda seconds: (_day_of_year(seconds + (3 - _weekday(seconds)) * DAY) + 6) // 7,  # as ISO counts them
    "day of the year": _day_of_year,
    "day of the month": day_of_month,
    "weekday": _weekday,
    "hour": lambda seconds: seconds % DAY // 3600,
    "minute": lambda seconds: seconds % 3600 // 60,
}
OPERATIONS: dict[str, Any] = {
    "+": lambda *terms: functools.reduce(operator.add, terms),
    "*": lambda *factors: functools.reduce(operator.mul, factors),
    "/": np.divide,
    "//": np.floor_divide,
    "length": lambda *sides: np.sqrt(sum(side**2 for side in sides)),
    "curve": _curve,
    "compare": lambda first, second: np.sign(first - second),
    "or zero": np.nan_to_num,
    "whole months": _whole_months,
    "months later": _months_later,
    "lookup": _lookup,
    "label": _lookup,  # the number that a category is called
    "band": lambda table, values: np.where(np.isnan(values), np.nan, np.searchsorted(table["edges"], values, "right")),
    **DATE_PARTS,
}


def evaluate(expression: Expression, values: Mapping[str, Floats]) -> Any:
    if isinstance(expression, str):
        return values[expression]
    if not isinstance(expression, list):
        return expression
    with np.errstate(all="ignore"):
        return OPERATIONS[expression[0]](*(evaluate(argument, values) for argument in expression[1:]))


def names_in(expression: Expression) -> list[str]:
    if isinstance(expression, list):
        return list(dict.fromkeys(name for argument in expression[1:] for name in names_in(argument)))
    return [expression] if isinstance(expression, str) else []
