"""Curved formulas, such as a loan's instalment: a number or its logarithm is nearly exactly a polynomial of others.

It is curved in one or two numbers and straight in a third, each as it is or as its logarithm. It may differ by label.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.layout import Floats
from tabddpm_onnx.core.rules.expressions import Expression, Values, curve_terms, evaluate, names_in
from tabddpm_onnx.core.rules.kinds import Formula

from .formulas import judge
from .search import EVIDENCE, Candidate, Search
from .terms import ROWS, numeric_labels, quantities, shortest

MAX_NUMBERS = 3
MAX_GROUPS = 8  # labels, each with its own curve
ROUGH_DEGREE, MAX_DEGREE = 3, 7
PEOPLE_PER_WEIGHT = 5
# Typical errors, as shares of the target's spread: of a sum of cubics, of one cubic in all, and of what is kept.
ADDITIVE, ROUGH, CLOSE = 0.25, 0.02, 0.001
ROUNDING = 0.3  # of a step: the typical error that rounding alone leaves, which is close enough too
IDLE = 1.15  # times the error: a column whose loss leaves no more is not needed
OUTLIER = 8  # typical errors
MAX_MISSED = 0.2  # of the rows, by a curve that otherwise gives the very digits
CURVE_BITS = 1.0  # in each row, that a curve must save over a formula that can be written out


class Axis(NamedTuple):
    term: Expression
    scaling: tuple[bool, float, float]  # as `curve_terms` takes it
    degree: int  # the highest that its distinct values can show


@dataclass(frozen=True)
class Shape:
    target: str
    is_log: bool
    axes: Sequence[Axis]
    label: str | None
    degree: int = ROUGH_DEGREE
    straight: int | None = None  # the axis that is only added, as an amount's logarithm is

    @property
    def powers(self) -> list[tuple[int, ...]]:
        every = itertools.product(*(range(min(self.degree, axis.degree) + 1) for axis in self.axes))
        return [
            each
            for each in every
            if sum(each) <= (self.degree if self.straight is None or not each[self.straight] else 1)
        ]


class Fit(NamedTuple):
    error: float  # the typical one, as a share of the target's spread
    shape: Shape
    weights: dict[float, Floats]  # for each label

    @property
    def cost(self) -> float:
        """More weights must pay for themselves."""
        return max(self.error, 1e-13) * len(self.shape.powers) ** 0.5


def _logs(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, np.nan))


def _scales(values: Floats) -> tuple[bool, ...]:
    """Whether to take the logarithm: either way, if nearly all have one."""
    return (True, False) if (values > 0).mean() >= 0.9 else (False,)


def _axes(term: Expression, values: Floats) -> Iterator[Axis]:
    """Centres and scales are round, so they tell nothing of a row."""
    values = values[np.isfinite(values)]
    for is_log in _scales(values) if len(values) >= 2 * EVIDENCE else ():
        places = _logs(values) if is_log else values
        if scale := float(f"{2 * places.std():.1g}"):
            yield Axis(term, (is_log, shortest(float(places.mean()), scale / 4), scale), len(np.unique(values)) - 1)


def _fit(shape: Shape, values: Values, search: Search) -> Fit:
    """By least squares without the outliers. A label that too few people have gets no curve."""
    powers, own = shape.powers, _logs(values[shape.target]) if shape.is_log else values[shape.target]
    terms = curve_terms(
        [axis.scaling for axis in shape.axes], powers, [evaluate(axis.term, values) for axis in shape.axes]
    )
    labels = values[shape.label] if shape.label else np.zeros(len(own))
    applies = np.isfinite(own + terms.sum(axis=0) + labels)
    weights: dict[float, Any] = {}
    errors = np.full(len(own), np.inf)
    for key in np.unique(labels[applies]).tolist():
        kept = rows = np.flatnonzero(applies & (labels == key))
        if search.crowd[rows].count() < max(PEOPLE_PER_WEIGHT * len(powers), search.crowd.to_list):
            continue
        for _ in range(3):
            weights[key] = np.linalg.lstsq(terms[:, kept].T, own[kept], rcond=1e-10)[0]
            errors[rows] = np.abs(own[rows] - weights[key] @ terms[:, rows])
            if len(near := rows[errors[rows] <= OUTLIER * np.median(errors[rows])]) == len(kept):
                break
            kept = near
    spread = _spread(own[applies]) if weights else 0.0
    return Fit(float(np.median(errors[applies])) / spread if spread else np.inf, shape, weights)


def _spread(values: Floats) -> float:
    """Between the quartiles."""
    ordered = np.sort(values[np.isfinite(values)])
    return float(ordered[3 * len(ordered) // 4] - ordered[len(ordered) // 4]) if len(ordered) else 0.0


def _centred(values: Floats) -> Floats:
    """Along the last axis. A missing value counts as the mean."""
    is_known = np.isfinite(values)
    mean = np.where(is_known, values, 0).sum(-1, keepdims=True) / is_known.sum(-1, keepdims=True).clip(1)
    return np.where(is_known, values - mean, 0)


class Screen:
    """Finds, cheaply, the few columns that explain a target as a sum of cubics and a label."""

    def __init__(self, search: Search) -> None:
        self.search, self.values = search, search.head(ROWS)
        terms = [*quantities(search), *numeric_labels(search)]
        axes = [axis for term in terms for axis in _axes(term, evaluate(term, self.values))]
        labels = [name for name in search.of_kind("category") if len(np.unique(self.values[name])) <= MAX_GROUPS]
        self.options: list[Axis | str] = [*axes, *labels]
        self.names = [set(names_in(axis.term)) for axis in axes] + [{name} for name in labels]
        self.bases = np.zeros((len(self.options), MAX_GROUPS - 1, min(ROWS, search.rows)))
        for basis, option in zip(self.bases, self.options, strict=True):
            rows = self._basis(option)
            basis[: len(rows)] = rows
        self.is_label = np.arange(len(self.options)) >= len(axes)

    def _basis(self, option: Axis | str) -> Floats:
        """Orthonormal rows."""
        if isinstance(option, str):
            features = (self.values[option] == np.unique(self.values[option])[:, None]) * 1.0
        else:
            powers = [[power + 1] for power in range(ROUGH_DEGREE)]
            features = curve_terms([option.scaling], powers, [evaluate(option.term, self.values)])
        _, sizes, rows = np.linalg.svd(_centred(features), full_matrices=False)
        return rows[sizes > 1e-9 * max(1, sizes[0])]

    def _left(self, own: Floats, places: list[int]) -> Floats:
        features = self.bases[places].reshape(-1, len(own))
        return own - np.linalg.solve(features @ features.T + 1e-9 * np.eye(len(features)), features @ own) @ features

    def chosen(self, target: str, is_log: bool) -> list[Axis | str]:
        """None, if they explain too little."""
        own = _logs(self.values[target]) if is_log else self.values[target]
        left = own = _centred(own)
        is_open = np.isin(np.arange(len(self.options)), self.search.unbarred(target, self.names))
        places: list[int] = []
        while len(places) < MAX_NUMBERS + 2 and is_open.any():  # the first may be a mere stand-in for later ones
            gains = ((self.bases.reshape(-1, len(own)) @ left) ** 2).reshape(len(is_open), -1).sum(axis=1) * is_open
            if gains[best := int(gains.argmax())] <= min(0.3, EVIDENCE / len(own)) * (left @ left):
                break
            places.append(best)
            is_open &= np.array([names != self.names[best] for names in self.names]) & ~(
                self.is_label & self.is_label[best]
            )
            left = self._left(own, places)
        if not places or _spread(left) >= ADDITIVE * _spread(own):
            return []
        while len(places) > 1:
            without = [self._left(own, [each for each in places if each != place]) for place in places]
            least = min(range(len(places)), key=lambda index: without[index].std())
            if without[least].std() > IDLE * left.std() and (~self.is_label[places]).sum() <= MAX_NUMBERS:
                break
            left = without[least]
            del places[least]
        return [self.options[place] for place in places] if _spread(left) < ADDITIVE * _spread(own) else []

    def ways(self, axis: Axis) -> list[Axis]:
        """The same number as its logarithm, if it has one, and then as it is."""
        return [each for each in self.options if isinstance(each, Axis) and each.term == axis.term]


def _best(shapes: Iterable[Shape], values: Values, search: Search) -> Fit:
    return min((_fit(shape, values, search) for shape in shapes), key=lambda fit: fit.cost)


def _closest(target: str, is_log: bool, screen: Screen) -> Fit | None:
    """One choice at a time: the straight axis, the logarithms, and the degree."""
    search, options = screen.search, screen.chosen(target, is_log)
    if not (axes := [each for each in options if isinstance(each, Axis)]):
        return None
    shape = Shape(target, is_log, axes, next((each for each in options if isinstance(each, str)), None))
    shapes = [shape] * (len(axes) < MAX_NUMBERS)
    for place, axis in enumerate(axes if len(axes) > 1 else []):
        like_target = screen.ways(axis)[0 if is_log else -1]
        shapes.append(replace(shape, axes=[*axes[:place], like_target, *axes[place + 1 :]], straight=place))
    if (fit := _best(shapes, screen.values, search)).error > ROUGH:
        return None
    ways = itertools.product(*map(screen.ways, axes))
    fit = _best((replace(fit.shape, axes=each) for each in ways), screen.values, search)
    fit = _best((replace(fit.shape, degree=each + 1) for each in range(MAX_DEGREE)), screen.values, search)
    own = screen.values[target]
    rounding = (
        ROUNDING
        * search.steps[target]
        * (np.nanmedian(1 / own[own > 0]) / _spread(_logs(own)) if is_log else 1 / _spread(own))
    )
    return _fit(fit.shape, search.sample, search) if fit.error <= max(CLOSE, min(ROUGH, rounding)) else None


def _is_plain(fit: Fit) -> bool:
    """A sum, or a product of whole powers. Those have formulas that can be written out."""
    shape = fit.shape
    if shape.degree > 1 or any(axis.scaling[0] != shape.is_log for axis in shape.axes):
        return False
    scales = np.array(shape.powers) @ [1 / axis.scaling[2] for axis in shape.axes]
    powers = np.array(list(fit.weights.values())) * scales
    return not shape.is_log or np.allclose(powers, powers.round(), atol=0.01)


def _formula(fit: Fit, search: Search) -> Formula:
    """Its weights have no more digits than its error calls for."""
    shape, own = fit.shape, search.sample[fit.shape.target]
    slack = fit.error * _spread(_logs(own) if shape.is_log else own) / 1_000
    table = {
        "is_log": shape.is_log,
        "axes": [list(axis.scaling) for axis in shape.axes],
        "powers": list(map(list, shape.powers)),
        "keys": list(fit.weights),
        "weights": [[shortest(weight, slack) for weight in each.tolist()] for each in fit.weights.values()],
    }
    expression = ["curve", table, shape.label or 0, *(axis.term for axis in shape.axes)]
    return Formula(
        target=shape.target, step=search.steps[shape.target], expression=expression, by="*" if shape.is_log else "+"
    )


def _without_exceptions(candidate: Candidate, search: Search) -> Candidate:
    """An exception would lose a row that the curve misses by a last digit. Never exact, so the finest target wins."""
    rule, neutral = candidate.rule, float(candidate.rule.by == "*")
    residual, slack = rule.exact_residual(search.sample)
    if (np.abs(residual - neutral) > slack).sum() > MAX_MISSED * np.isfinite(residual).sum():
        return replace(candidate, is_exact=False)
    return Candidate(replace(rule, levels=(neutral,)), candidate.gain, False, False)


def curved_formulas(search: Search) -> Iterator[Candidate]:
    """For the numbers that no formula rebuilds yet."""
    targets = [name for name in search.of_kind("number") if name in search.own and name not in search.settled]
    targets = [name for name in targets if pd.Series(search.values[name][:ROWS]).nunique() >= 2 * EVIDENCE]
    if not targets:
        return
    screen = Screen(search)
    for target in targets:
        own = screen.values[target]
        fits = [_closest(target, is_log, screen) for is_log in _scales(own[np.isfinite(own)])]
        close = [fit for fit in fits if fit and fit.weights]
        if not close or any(map(_is_plain, close)):
            continue
        if candidate := judge(_formula(min(close, key=lambda fit: fit.cost), search), search):
            yield _without_exceptions(replace(candidate, gain=candidate.gain - CURVE_BITS), search)
