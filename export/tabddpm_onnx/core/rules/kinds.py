"""The three kinds of rule."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from typing import Any, Literal, NamedTuple

import numpy as np

from ..columns.layout import Flags, Floats, Positions
from .expressions import DAY, Expression, Values, day_of_month, evaluate, month_number, month_start, names_in, on_grid

RATE_DIGITS = 7
PRECISION = 1e-9  # of a value that has no last digit


class Exemption(NamedTuple):
    """A class of rows that a rule is not forced on, since its real rows break it."""

    name: str
    levels: list[float]
    states: list[int]  # as `states_of` counts them
    is_reversed: bool  # all its real rows do, so drawn ones must too


@dataclass(frozen=True, kw_only=True, eq=False)
class Rule:
    text: str = ""  # empty for a pattern that helps the network but forbids nothing
    columns: tuple[str, ...] = ()
    share: float = 1.0  # of the real rows that keep it
    unless: Sequence[Exemption] = ()

    def keeps(self, values: Values) -> Flags:
        """True also where a value that it needs is missing."""
        raise NotImplementedError

    def exempt(self, values: Values, *, only_reversed: bool = False) -> Flags:
        rows = (
            np.isin(states_of(values[name], levels), states)
            for name, levels, states, is_reversed in self.unless
            if is_reversed or not only_reversed
        )
        return reduce(np.logical_or, rows, np.False_)  # type: ignore[arg-type]

    def suits(self, values: Values) -> Flags:
        """Where a drawn row is as real ones of its class are."""
        return self.keeps(values) | self.exempt(values) if self.unless else self.keeps(values)


@dataclass(frozen=True, kw_only=True, eq=False)
class Rewrite(Rule):
    """It states what is left of `target` once the rest of the row is known: the residual.

    The network draws the residual as the field `field`, from which `target` is rebuilt. A null there marks an
    exception, which keeps the value that the network drew for `target` itself. Without a field it is only checked.
    """

    target: str
    step: float  # the target's last digit
    field: str | None = None
    levels: tuple[float, ...] = ()  # the residuals that occur, commonest first; without any, those from low to high
    low: float = -np.inf  # beside levels, these bound the residuals that are too rare to list
    high: float = np.inf

    @property
    def inputs(self) -> list[str]:
        return []

    def residual(self, values: Values) -> Floats:
        raise NotImplementedError

    def rebuilt(self, values: Values, residual: Floats) -> Floats:
        raise NotImplementedError

    def allows(self, residual: Floats) -> Flags:
        if self.levels:
            return np.isin(residual, self.levels)
        return np.isfinite(residual) & (self.low <= residual) & (residual <= self.high)

    def allowed_residual(self, values: Values) -> Floats:
        """NaN for an exception. One that is too rare to list counts as its nearest level."""
        allowed = np.where(self.allows(residual := self.residual(values)), residual, np.nan)
        if self.levels and np.isfinite(self.low):
            levels = np.sort(self.levels)
            nearest = levels[np.searchsorted(levels[:-1] + np.diff(levels) / 2, residual)]
            return np.where((self.low <= residual) & (residual <= self.high), nearest, allowed)
        return allowed

    def keeps(self, values: Values) -> Flags:
        return self.allows(residual := self.residual(values)) | np.isnan(residual)

    def suits(self, values: Values) -> Flags:
        if self.field or not self.unless:
            return super().suits(values)
        return super().suits(values) & ~(self.exempt(values, only_reversed=True) & self.allows(self.residual(values)))


@dataclass(frozen=True, kw_only=True, eq=False)
class Formula(Rewrite):
    """`target` is `expression` plus its residual, or times it."""

    expression: Expression
    by: Literal["+", "*"] = "+"
    grain: float = 0.0  # the residual's last digit, where it has one of its own, as a price does

    adjustable: tuple[tuple[str, float, float, float], ...] = ()  # what may move to keep the rule: name, step, range
    weak: Sequence[str] = ()  # those of them that have little say in the target
    is_dated: bool = False

    @property
    def is_lookup(self) -> bool:
        return isinstance(self.expression, list) and self.expression[0] == "lookup"

    @property
    def is_curve(self) -> bool:
        return isinstance(self.expression, list) and self.expression[0] == "curve"

    @property
    def inputs(self) -> list[str]:
        return names_in(self.expression)

    def exact_residual(self, values: Values) -> tuple[Floats, Floats]:
        """The residual, and how far another may lie from it and still give the same rounded target."""
        target, base = values[self.target], evaluate(self.expression, values)
        slack = self.step * (0.5 + 1e-6) if self.step else PRECISION * np.abs(target)
        with np.errstate(all="ignore"):
            if self.by == "+":
                return target - base, slack + np.zeros(len(target))
            return target / base, np.where(base == 0, np.nan, slack / np.abs(base))

    def residual(self, values: Values) -> Floats:
        """Of all that give the target, a level if there is one, or else the simplest."""
        exact, slack = self.exact_residual(values)
        rounded = [-on_grid(-exact, self.step)] if self.by == "+" else map(exact.round, range(RATE_DIGITS))
        within = (np.clip(each, self.low, self.high) for each in itertools.chain(rounded, [exact]))
        result, is_open = exact, np.isfinite(exact)
        with np.errstate(invalid="ignore"):
            for option in itertools.chain(self.levels, within):
                fits = is_open & (np.abs(option - exact) <= slack)
                result, is_open = np.where(fits, option, result), is_open & ~fits
                if not is_open.any():
                    break
        return result + 0.0  # which turns -0.0 into 0.0

    def rebuilt(self, values: Values, residual: Floats) -> Floats:
        target = evaluate([self.by, self.expression, on_grid(residual, self.grain)], values)
        with np.errstate(all="ignore"):  # a listed value must stay as it is, since it may be the key of another list
            return target if self.is_lookup else on_grid(target, self.step)


@dataclass(frozen=True, kw_only=True, eq=False)
class Cycle(Rewrite):
    """The residual is the target's place in a cycle of `period` ticks: a time of day, a weekday, a price's cents.

    Rebuilding moves the drawn value to the nearest one at that place. With "month end", a month's last day is day 31.
    """

    tick: float
    period: int | Literal["month", "month end"]

    @property
    def places(self) -> int:
        return 31 if isinstance(self.period, str) else self.period

    def residual(self, values: Values) -> Floats:
        target = values[self.target]
        if isinstance(self.period, str):
            return np.where((self.period == "month end") & (day_of_month(target + DAY) == 1), 31, day_of_month(target))
        return np.floor((target + self.step / 2) / self.tick) % self.period

    def rebuilt(self, values: Values, residual: Floats) -> Floats:
        target, place = values[self.target], residual.round()
        if isinstance(self.period, str):
            starts = month_start(month_number(target) + np.arange(-1, 3)[:, None])
            moments = np.minimum(starts[:-1] + (place - 1) * DAY, starts[1:] - DAY) + target % DAY
            return np.choose(np.nan_to_num(np.abs(moments - target)).argmin(axis=0), moments)
        ahead = (place - self.residual(values)) % self.period
        # Halfway goes up and down in turn, so that the values do not drift.
        is_back = 2 * ahead + (target // (self.tick * self.period) % 2 - 0.5) > self.period
        return on_grid(target + (ahead - self.period * is_back) * self.tick, self.step)


def states_of(values: Floats, levels: Any) -> Positions:
    """A value's place among sorted `levels`. After those come any other negative, any other value, and null."""
    places = np.searchsorted(levels := np.asarray(levels, dtype=float), values)
    is_level = np.append(levels, np.nan)[places] == values
    return np.where(is_level, places, len(levels) + np.where(np.isnan(values), 2, values >= 0))


@dataclass(frozen=True, kw_only=True, eq=False)
class Exclusion(Rule):
    """Some states of two columns, or of residuals, never meet."""

    names: tuple[str, str]
    ranks: tuple[int, int]  # among all exclusions' variables; the second is the higher, and gives way
    levels: tuple[list[float], list[float]]
    nulls: tuple[int, int]  # the state that is null; a category's is among its levels
    shares: tuple[list[float], list[float]]  # of each state, for choosing one in place of a forbidden one
    forbidden: list[list[list[int]]]  # pairs of lists: no state in the first meets one in the second

    @cached_property
    def allowed(self) -> Flags:
        table = np.ones([len(shares) for shares in self.shares], dtype=bool)
        for first, second in self.forbidden:
            table[np.ix_(first, second)] = False
        return table

    def states(self, values: Values, side: int) -> Positions:
        return states_of(values[self.names[side]], self.levels[side])

    def leaves_only_null(self, values: Values, side: int) -> Flags:
        is_value = (np.array(self.shares[side]) > 0) & (np.arange(len(self.shares[side])) != self.nulls[side])
        return ~((self.allowed if side else self.allowed.T) & is_value).any(axis=1)[self.states(values, 1 - side)]

    def allows(self, first: Positions, second: Positions) -> Flags:
        return self.allowed.take(first * self.allowed.shape[1] + second)  # a third of the time of two indices

    def keeps(self, values: Values) -> Flags:
        return self.allows(self.states(values, 0), self.states(values, 1))


def kept_exclusions(exclusions: Sequence[Exclusion], values: Values) -> dict[Exclusion, Flags]:
    """`suits` of each. The states of a variable that several share are found once."""
    states = cache(lambda name, levels: states_of(values[name], levels))
    return {
        rule: rule.suits(values) if rule.unless else rule.allows(*map(states, rule.names, map(tuple, rule.levels)))
        for rule in exclusions
    }
