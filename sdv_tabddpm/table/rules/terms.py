"""What formulas are made of, and which of them are worth a closer look."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.layout import Floats
from tabddpm_onnx.core.rules.expressions import DATE_PARTS, DAY, Expression, evaluate, month_number, names_in, on_grid
from tabddpm_onnx.core.rules.kinds import Formula

from ..crowd import COMMON
from .bits import bits_of
from .regression import sparse_weights
from .search import EXCEPTIONS, Search

ROWS = 400  # on which formulas are proposed
MAX_DATES = 8  # that are paired with each other
MAX_PAIRED_NUMBERS = 16  # whose products may be terms of a sum
MAX_LABELS = 32  # a category with more numbers than this is a code
SIGNED_SHARE = 0.8  # of the rows, that must keep a signed sum for it to be judged
TERM_BITS = 0.5  # what one more term must save in each row
CLEAR = 10  # of its target's units, that a term with a fitted weight must typically be worth, unless the sum is exact
USUAL_SHARE = 0.9  # of a total's values, that must have no more digits than its parts
# The length of an age's unit, and its number of months if it goes by the calendar.
AGE_UNITS = ((366 * DAY, 12), (31 * DAY, 1), *((days * DAY, 0) for days in (365.25, 365, 30, 7, 1)))

Weights = dict[int, float]  # by a term's place in its pool


def date_parts(search: Search) -> list[Expression]:
    parts = [[part, name] for name in search.of_kind("date")[:MAX_DATES] for part in DATE_PARTS]
    return [part for part in parts if np.nanstd(evaluate(part, search.sample)) > 0]


def difference(later: Expression, earlier: Expression) -> Expression:
    return ["+", later, ["*", -1, earlier]]


def date_pairs(search: Search) -> Iterator[tuple[str, str]]:
    """The earlier of each first. Means alone mislead: the latest orders have no delivery yet."""
    dates = sorted(search.of_kind("date")[:MAX_DATES], key=lambda name: float(np.nanmean(search.values[name])))
    for first, second in itertools.combinations(dates, 2):
        is_reversed = np.nansum(np.sign(search.sample[second] - search.sample[first])) < 0
        yield (second, first) if is_reversed else (first, second)


def quantities(search: Search) -> list[Expression]:
    """The numbers, and the days from each date to each later one."""
    return [*search.of_kind("number"), *(["/", difference(end, start), DAY] for start, end in date_pairs(search))]


def numeric_labels(search: Search) -> Iterator[Expression]:
    """Categories that are numbers. A count or a term with few values is detected as one."""
    for name in search.of_kind("category"):
        labels = {place: each for place, each in enumerate(search.columns[name].categories or []) if each is not None}
        is_numeric = pd.api.types.infer_dtype([*labels.values()]) in ("integer", "floating", "mixed-integer-float")
        if is_numeric and 1 < len(labels) <= MAX_LABELS and set(labels.values()) != {0, 1}:
            table = {"keys": [[*labels]], "values": [*map(float, labels.values())], "is_complete": False}
            yield ["label", table, name]


def _signs_by(labels: Floats, signs: Floats) -> dict[str, Any] | None:
    """Each label's usual sign, if both signs occur and nearly every row has its label's."""
    is_signed = np.abs(signs) == 1
    keys, places, rows = np.unique(labels[is_signed], return_inverse=True, return_counts=True)
    sums = np.bincount(places, signs[is_signed])
    usual = np.sign(sums[is_listed := (rows >= COMMON) & (sums != 0)])
    if len(set(usual)) < 2 or len(usual) > MAX_LABELS or np.abs(sums[is_listed]).sum() < SIGNED_SHARE * rows.sum():
        return None
    return {"keys": [keys[is_listed].tolist()], "values": usual.tolist(), "is_complete": False, "is_sign": True}


def _whole_spans(search: Search) -> Iterator[Expression]:
    for start, end in date_pairs(search):
        yield from (["whole months", start, end], ["//", ["whole months", start, end], 12])
        yield from (difference([part, end], [part, start]) for part in ("year", "month number"))
        units = [365.25 * DAY, 365 * DAY, 30 * DAY, 7 * DAY, DAY, 3600.0, 60.0]
        step = min(search.steps[start], search.steps[end])
        yield from (["//", difference(end, start), unit] for unit in units if unit > step)
        if step < DAY:
            yield difference(["//", end, DAY], ["//", start, DAY])


def _shares(search: Search) -> Iterator[Expression]:
    """One plus or minus a column that looks like a share or a percentage, as a discount or a tax rate does."""
    for term in [*search.of_kind("number"), *numeric_labels(search)]:
        values = evaluate(term, search.sample)
        values = values[~np.isnan(values)]
        if len(values) and values.min() >= 0 and values.max() <= (100 if len(np.unique(values)) <= 50 else 1):
            yield from (["+", 1, ["*", sign * (1 if values.max() <= 1 else 0.01), term]] for sign in (-1, 1))


def typical(changes: Floats) -> float:
    """The size of those that are not nothing."""
    sizes = np.abs(changes[np.isfinite(changes) & (changes != 0)])
    return float(np.median(sizes)) if len(sizes) else 0.0


def shortest(value: float, tolerance: float) -> float:
    """With the fewest digits."""
    options = (0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 13)))
    return next((option for option in options if abs(option - value) <= tolerance), value)


class Pool:
    """Terms that may be added up or multiplied. A product is searched for as a sum of logarithms."""

    def __init__(self, search: Search, terms: list[Expression], by: Literal["+", "*"]) -> None:
        self.search, self.terms, self.by, self.values = search, terms, by, search.head(ROWS)
        self.features = np.array([self._scaled(evaluate(term, self.values)) for term in terms], ndmin=2)
        self.names = [names_in(term) for term in terms]

    def _scaled(self, values: Floats) -> Floats:
        values = np.where(np.isinf(values), np.nan, values)
        return values if self.by == "+" else np.log(np.where(values == 0, np.nan, np.abs(values)))

    def others(self, target: str) -> Any:
        return self.search.unbarred(target, self.names)

    def formula(self, target: str, weights: Weights, constant: float = 0.0) -> Formula:
        expression: Expression
        if self.by == "+":
            ordered = sorted(weights.items(), key=lambda pair: (pair[1] < 0, pair[0]))
            terms = [
                self.terms[place] if weight == 1 else ["*", weight, self.terms[place]] for place, weight in ordered
            ]
            expression = _joined("+", terms + [constant] * bool(constant))
        else:
            above, below = (
                [self.terms[place] for place, power in sorted(weights.items()) for _ in range(sign * int(power))]
                for sign in (1, -1)
            )
            expression = ["/", _joined("*", above or [1]), _joined("*", below)] if below else _joined("*", above)
        return Formula(target=target, step=self.search.steps[target], expression=expression, by=self.by)

    def regressed(self, target: str) -> tuple[Weights, float]:
        """The weights of the other terms, and the typical error."""
        if not len(others := self.others(target)):
            return {}, np.inf
        weights, error = sparse_weights(self.features[others], self._scaled(self.values[target]))
        return {int(place): float(weight) for place, weight in zip(others, weights, strict=True) if weight}, error

    def exact_sum(self, target: str) -> Iterator[Formula]:
        """With any weights, as long as only rounding is left."""
        (fitted, error), unit = self.regressed(target), self.search.unit(target)
        for boldness in (1, 1 / 3) if fitted and error <= unit else ():  # in rounding the weights
            slack = max(error, unit / 20) * boldness
            weights = {
                place: shortest(weight, slack / max(np.nanstd(self.features[place]), 1e-30))
                for place, weight in fitted.items()
            }
            weights = {place: weight for place, weight in weights.items() if weight}
            left = self.values[target] - sum(weight * self.features[place] for place, weight in weights.items())
            if weights and np.isfinite(left).any():
                constant = shortest(float(np.nanmedian(left)), unit / 10)
                is_residual = not error and np.isclose(on_grid(np.array(constant), self.search.steps[target]), constant)
                formula = self.formula(target, weights, 0.0 if is_residual else constant)
                if not self._is_loose(formula, weights):
                    yield formula

    def _is_loose(self, formula: Formula, weights: Weights) -> bool:
        """A mere regression hits a coarse target in many rows, with terms that are hardly more than its rounding."""
        unit = self.search.unit(formula.target)
        for place, weight in weights.items():
            term = weight * self.features[place][np.isfinite(self.features[place])]
            if not np.allclose(term, on_grid(term, formula.step)) and typical(term - np.roll(term, 1)) < CLEAR * unit:
                residual = formula.residual(self.search.sample)
                counts = np.unique(residual[np.isfinite(residual)], return_counts=True)[1]
                return bool(counts.max(initial=0) < (1 - EXCEPTIONS) * counts.sum())
        return False

    def whole_weights(self, target: str, weights: Weights) -> Iterator[Formula]:
        """From `weights` on, add or take away one term at a time, for as long as that leaves fewer bits."""
        if not len(others := self.others(target)):
            return
        features, own = self.features, self.values[target]
        with np.errstate(divide="ignore"):
            unit = self.search.unit(target) / (1 if self.by == "+" else np.abs(own))
        alone, weights = bits_of(own, self.search.unit(target)), dict(weights)
        if not np.isfinite(alone).any():
            return

        def bits_left(residuals: Floats) -> Floats:
            return np.fmin(bits_of(residuals, unit), alone + 1)[..., np.isfinite(alone)].mean(-1)

        left = self._scaled(own) - sum(weight * features[place] for place, weight in weights.items())
        bits = bits_left(left)
        if weights:
            yield self.formula(target, weights)
        for _ in range(4):
            signs = (1, -1) if weights else (1,)
            options = bits_left(np.concatenate([left - sign * features[others] for sign in signs]))
            if not weights:  # a column may equal each of several others in some rows
                for runner_up in options.argsort()[1:3]:
                    yield self.formula(target, {int(others[runner_up]): 1})
            # A term that is mostly zero need only pay for the rows in which it is not.
            prices = TERM_BITS * np.tile((features[others] != 0).mean(1), len(signs)) + 10 / len(own)
            side, place = divmod(best := int((options + prices).argmin()), len(others))
            if options[best] + prices[best] * bool(weights) > bits:
                return
            bits, left = options[best], left - signs[side] * features[others[place]]
            weights[int(others[place])] = weights.get(int(others[place]), 0) + signs[side]
            if weights := {place: weight for place, weight in weights.items() if weight}:
                yield self.formula(target, weights)


def _joined(operation: str, parts: list[Expression]) -> Expression:
    return parts[0] if len(parts) == 1 else [operation, *parts]


def _blanks_as_zero(search: Search, expression: Expression) -> Expression:
    if isinstance(expression, list):
        return [expression[0], *(_blanks_as_zero(search, each) for each in expression[1:])]
    column = search.columns[expression] if isinstance(expression, str) else None
    return ["or zero", expression] if column and column.kind == "number" and column.nullable else expression


class Proposer:
    """Formulas for a number or a date, without their residuals. Some come twice."""

    def __init__(self, search: Search) -> None:
        self.search, self.shares, amounts = search, list(_shares(search)), quantities(search)
        paired, labels = MAX_PAIRED_NUMBERS * (len(amounts) <= MAX_PAIRED_NUMBERS), list(numeric_labels(search))
        amounts += labels
        pairs = itertools.combinations(amounts[:paired], 2)
        of_dates = [*_whole_spans(search), *date_parts(search)]
        self.sums = Pool(search, [*search.of_kind("number"), *labels], "+")
        self.products = Pool(search, [*amounts, *self.shares], "*")
        self.quotients = Pool(
            search, [["/", *pair] for pair in itertools.permutations(self.sums.terms[:paired], 2)], "+"
        )
        self.spans = Pool(search, of_dates, "+")
        self.anything = Pool(
            search,
            [
                *amounts,
                *of_dates,
                *(["/", name, DAY] for name in search.of_kind("date")),
                *(["*", *pair] for pair in pairs),
            ],
            "+",
        )

    def of_number(self, target: str) -> Iterator[Formula]:
        found = [*self.anything.exact_sum(target), *self.spans.whole_weights(target, {}), *self._lengths(target)]
        found += [*self._quotients(target), *self._ages(target), *self._signed_sums(target)]
        for pool, most in ((self.sums, 1), (self.products, 3)):
            found += pool.whole_weights(target, {})
            whole = {place: round(weight) for place, weight in pool.regressed(target)[0].items() if round(weight)}
            if len(whole) > 1 and max(map(math.fabs, whole.values())) <= most:
                found += pool.whole_weights(target, dict(whole))
        for formula in found:
            yield formula
            yield replace(formula, expression=_blanks_as_zero(self.search, formula.expression))
            yield from self._with_usual_digits(formula)

    def _with_usual_digits(self, total: Formula) -> Iterator[Formula]:
        """A few totals may have more digits than their parts. A part would then be derived, as a small difference."""
        step = max((self.search.steps[name] for name in total.inputs), default=0)
        if total.by == "+" and len(total.inputs) > 1 and total.step < step < 1:
            own = self.sums.values[total.target]
            if (on_grid(own, step) == own).sum() >= USUAL_SHARE * np.isfinite(own).sum():
                yield replace(total, step=step)

    def _lengths(self, target: str) -> Iterator[Formula]:
        """The root of a sum of squares, as a speed or a distance is."""
        own = self.sums.values[target]
        if not (own < 0).any() and len(others := self.sums.others(target)) > 1:
            weights = sparse_weights(self.sums.features[others] ** 2, own**2)[0]
            if (sides := np.abs(weights - 1) < 0.05).sum() > 1:
                expression = ["length", *(self.sums.terms[place] for place in others[sides])]
                yield Formula(target=target, step=self.search.steps[target], expression=expression)

    def _quotients(self, target: str) -> Iterator[Formula]:
        """Alone, or beside a constant, as a margin or a growth is."""
        for formula in self.quotients.exact_sum(target):
            if len(formula.inputs) == 2 and formula.expression[0] in "+/":
                yield replace(formula, by="*") if formula.expression[0] == "/" else formula

    def _signed_sums(self, target: str) -> Iterator[Formula]:
        """One number plus or minus another, as a category says: credits and debits move a balance so."""
        search, values = self.search, self.sums.values
        others = [each for place in self.sums.others(target) if isinstance(each := self.sums.terms[place], str)]
        for base, amount in itertools.permutations(others if len(others) <= MAX_PAIRED_NUMBERS else (), 2):
            change, size = values[target] - values[base], values[amount]
            applies = np.isfinite(change + size) & (size != 0)
            is_step = applies & (np.abs(np.abs(change) - np.abs(size)) < search.unit(target) / 2)
            if is_step.sum() <= SIGNED_SHARE * applies.sum():
                continue
            signs = np.sign((search.values[target] - search.values[base]) * search.values[amount])
            for name in search.of_kind("category"):
                if target not in search.sources([name]) and (table := _signs_by(search.values[name], signs)):
                    expression = ["+", base, ["*", ["label", table, name], amount]]
                    yield Formula(target=target, step=search.steps[target], expression=expression)

    def _ages(self, target: str) -> Iterator[Formula]:
        """Whole years, months or weeks up to a day that is in no column, such as that of the table's export."""
        values = self.search.sample
        for start, (unit, months) in itertools.product(self.search.of_kind("date")[:MAX_DATES], AGE_UNITS):
            if self.search.steps[target] not in (0, 1) or not np.nanmax(np.abs(values[target]), initial=0) < 1e5:
                return
            later = ["months later", start, ["*", months, target]] if months else ["+", start, ["*", unit, target]]
            birthdays = np.sort(evaluate(later, values))
            birthdays = birthdays[np.isfinite(birthdays)]
            # Each row's last birthday lies within one unit before that day.
            within = np.arange(1, len(birthdays) + 1) - np.searchsorted(birthdays, birthdays - unit, "right")
            if within.max(initial=0) > 0.9 * len(birthdays):
                today = float(birthdays[within.argmax()])
                span = ["whole months", start, today] if months else ["//", difference(today, start), unit]
                expression = ["//", span, months] if months > 1 else span
                yield Formula(target=target, step=self.search.steps[target], expression=expression)

    def _terms_in_months(self, start: str, end: str) -> Iterator[Formula]:
        """A fixed number of calendar months, or as many months or years as a column says."""
        values = self.sums.values
        months = month_number(values[end]) - month_number(values[start])
        applies = ~np.isnan(months)
        if applies.any() and (usual := float(np.median(months[applies]))) >= 1:
            for count in [usual, *(each for name in self.sums.terms for each in (name, ["*", 12, name]))]:
                if (evaluate(count, values) == months)[applies].mean() > 0.9:
                    yield Formula(
                        target=end,
                        step=self.search.steps[end],
                        expression=["months later", start, count],
                        is_dated=True,
                    )

    def with_shares(self, product: Formula) -> Iterator[Formula]:
        """A discount changes its product so little that only a closer look shows it."""
        for share in self.shares if product.by == "*" and not product.is_curve else []:
            if not set(names_in(share)) & {product.target, *product.inputs}:
                yield replace(product, expression=["*", product.expression, share], levels=())

    def of_date(self, target: str) -> Iterator[Formula]:
        steps = self.search.steps
        for start, end in date_pairs(self.search):
            other = start if target == end else end
            if target == end:
                yield Formula(target=end, step=steps[end], expression=start, is_dated=True)
                yield from self._terms_in_months(start, end)
            if target in (start, end) and steps[other] < steps[target] == DAY:
                yield Formula(target=target, step=DAY, expression=["*", DAY, ["//", other, DAY]], is_dated=True)

    def of(self, target: str) -> Iterator[Formula]:
        kind = self.search.columns[target].kind
        return self.of_number(target) if kind == "number" else self.of_date(target) if kind == "date" else iter(())
