"""Conditions that leave a choice: a `pd.Interval`, or a set."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..columns.column import Column, as_series, object_array, positions_in
from ..columns.decoders import instants_from, nanoseconds
from ..columns.layout import Flags, Floats
from ..columns.markers import ORDINARY_YEARS
from ..rules.expressions import decimals_of


class Predicate:
    def holds(self, plain: pd.Series) -> Flags:
        raise NotImplementedError

    def values(self, pilot: pd.Series, chances: Floats) -> pd.Series:
        """Plain values that meet it, as common as they are among the `pilot`'s free draws."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Choice(Predicate):
    options: pd.Series

    def _places(self, plain: pd.Series) -> Any:
        return positions_in([None if pd.isna(each) is True else each for each in self.options], plain)

    def holds(self, plain: pd.Series) -> Flags:
        return self._places(plain) >= 0

    def values(self, pilot: pd.Series, chances: Floats) -> pd.Series:
        running = (np.bincount(self._places(pilot) + 1, minlength=len(self.options) + 1)[1:] + 0.1).cumsum()
        return self.options.iloc[np.searchsorted(running, chances * running[-1])]


@dataclass(frozen=True, eq=False)
class Range(Predicate):
    column: Column
    low: float  # both ends belong to it
    high: float

    def holds(self, plain: pd.Series) -> Flags:
        numbers = _numbers(self.column, plain)
        return (self.low <= numbers) & (numbers <= self.high)

    def values(self, pilot: pd.Series, chances: Floats) -> pd.Series:
        drawn = _numbers(self.column, pilot.dropna())
        # The ends stand in for the tails that the pilot is too small to show.
        bounds = self.column.ends or self.column.bounds or []
        ends = [bounds[0] if self.low < bounds[0] <= self.high else self.low, min(self.high, max(bounds[1], self.low))]
        ordered = np.sort(np.append(drawn[(self.low <= drawn) & (drawn <= self.high)], ends))
        numbers = np.interp(chances, np.linspace(0, 1, len(ordered)), ordered)
        if self.column.date_form:
            return self.column.snap(as_series(instants_from(numbers)))
        digits = decimals_of(drawn)
        return pd.Series(numbers if digits is None else numbers.round(digits))


def _numbers(column: Column, plain: pd.Series) -> Floats:
    return nanoseconds(plain) if column.date_form else plain.to_numpy(dtype=float, na_value=np.nan)


def by_predicate(predicates: pd.Series) -> list[tuple[Predicate, Any]]:
    """Each predicate, with the rows that have it."""
    codes, distinct = pd.factorize(predicates)
    return list(zip(distinct, predicates.index.to_series().groupby(codes).groups.values(), strict=True))


def is_predicate(column: Column, value: Any) -> bool:
    """A real category is itself, whatever its type."""
    is_category = isinstance(value, pd.Interval | tuple | frozenset) and value in (column.categories or ())
    return isinstance(value, pd.Interval | set | frozenset | tuple | list | range | np.ndarray) and not is_category


def _plain(column: Column, values: list[Any]) -> pd.Series:
    return column.to_plain(as_series(object_array(values)).infer_objects())


def _end(column: Column, end: Any) -> float:
    if isinstance(end, pd.Timestamp) and end.year not in ORDINARY_YEARS:
        return np.inf if end.year > ORDINARY_YEARS[0] else -np.inf
    return float(end) if end in (-np.inf, np.inf) else _numbers(column, _plain(column, [end]))[0]


def _range(column: Column, interval: pd.Interval, *, enforce_bounds: bool) -> Predicate:
    if column.categories is not None:
        numbers = [each for each in column.categories if isinstance(each, int | float) and not isinstance(each, bool)]
        if inside := [
            each for each in numbers if isinstance(interval.left, int | float | np.number) and each in interval
        ]:
            return Choice(_plain(column, inside))
        raise ValueError(f"Column {column.header!r} has no category in {interval}. A set can name several.")
    if not column.bounds:
        raise ValueError(f"Column {column.header!r} cannot be in {interval}: it has no real values that are learned.")
    low, high = (_end(column, end) for end in (interval.left, interval.right))
    low = low if interval.closed_left else np.nextafter(low, np.inf)
    high = high if interval.closed_right else np.nextafter(high, -np.inf)
    if not column.date_form and column.real_dtype.kind in "iu":
        low, high = np.ceil(low), np.floor(high)
    if low > high:
        raise ValueError(f"Column {column.header!r} cannot be in {interval}, which holds none of its kind of value.")
    if low > column.bounds[1] or high < column.bounds[0]:
        first, last = pd.to_datetime(column.bounds) if column.date_form else column.bounds
        if enforce_bounds:
            raise ValueError(
                f"Column {column.header!r} cannot be in {interval}: the real data runs from {first} to {last}, "
                "in round figures."
            )
    return Range(column, low, high)


def as_predicate(column: Column, value: Any, *, enforce_bounds: bool) -> Predicate:
    if isinstance(value, pd.Interval):
        return _range(column, value, enforce_bounds=enforce_bounds)
    if not isinstance(value, set | frozenset) or not value or column.kind == "generated":
        raise ValueError(
            f"Column {column.header!r} cannot be {value!r}. A condition on a learned column is one value, a set of "
            "values to choose from, or a pd.Interval."
        )
    options = _plain(column, sorted(value, key=repr))  # a set's own order differs from process to process
    column.check_condition(options, enforce_bounds=enforce_bounds)
    return Choice(options)
