"""What is measured of a table, and the way back to its columns. Both work row by row, from declarations alone.

A variable is a column, unless a constraint says otherwise: columns with fixed combinations are one category, and the
higher of two ordered columns is measured as its gap to the lower.
"""

from __future__ import annotations

import json
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.dates import padded
from tabddpm_onnx.core.columns.markers import ORDINARY_YEARS

from ..table.columns import Declared
from . import cells
from .cells import NULL, NUMBER, TEXT, UNREADABLE, read_cells

NUMBER_STEPS = (1.0, 0.5, 0.25, *(10.0**-digits for digits in range(1, 9)))
DATE_STEPS = (86_400.0, 3_600.0, 60.0, 1.0, 0.001)  # seconds


@dataclass(frozen=True)
class Ties:
    """What the user's constraints say."""

    combinations: list[list[str]] = field(default_factory=list)
    orders: list[tuple[str, str]] = field(default_factory=list)  # each a lower column and a higher
    increments: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Variable:
    name: str
    title: str  # for messages
    steps: tuple[float, ...] = ()  # that its numbers may keep to, from coarse to fine; none for a category
    bounds: tuple[float, float] | None = None  # if they are public
    categories: list[str] | None = None  # their keys, if they are public
    is_made_up: bool = False
    misread: str = ""  # what is wrong with an unreadable cell

    @property
    def likely_step(self) -> float:
        """For want of a released one."""
        low, high = self.bounds or (0.5, 0.5)
        return next((step for step in self.steps if low % step == high % step == 0 and high - low >= 10 * step), 0.0)


def _date_format(declared: Declared) -> str | None:
    return declared.date_format and padded(declared.date_format)


def _reader(declared: Declared) -> Any:
    dates = partial(cells.seconds_of, format=_date_format(declared))
    return {"number": cells.number_of, "date": dates, "category": cells.key_of}.get(declared.kind, cells.kind_of)


def _variable(name: str, declared: Declared, public: Any) -> Variable:
    title = f"Column {name!r}"
    if public is not None and (declared.kind == "generated" or not isinstance(public, list | tuple) or not public):
        wanted = "is made up, and needs nothing" if declared.kind == "generated" else "takes a list"
        raise ValueError(f"In `public`, column {name!r} {wanted}, not {public!r}.")
    given = [_reader(declared)(cell) for cell in public or ()]
    if declared.kind == "generated":
        return Variable(name, title, categories=[TEXT, NUMBER, *[NULL] * (not declared.is_key)], is_made_up=True)
    if declared.kind == "category":
        return Variable(name, title, categories=list(dict.fromkeys([*given, NULL])) if given else None)
    if given and not (len(given) == 2 and -math.inf < given[0] < given[1] < math.inf):
        raise ValueError(
            f"In `public`, column {name!r} takes its lowest and its highest {declared.kind}, not {public!r}."
        )
    bounds = (given[0], given[1]) if given else None
    if declared.kind == "number":
        return Variable(name, title, NUMBER_STEPS, bounds, misread="are not numbers such as 1234.5 or $1,234.50")
    form = f"its `datetime_format`, {declared.date_format!r}" if declared.date_format else "ISO 8601"
    misread = f"are not dates in {form}, between the years {ORDINARY_YEARS[0]} and {ORDINARY_YEARS[-1]}"
    return Variable(name, title, DATE_STEPS, bounds, misread=misread)


def public_variables(declared: Mapping[str, Declared], public: Mapping[Hashable, Any] | None) -> dict[str, Variable]:
    """One for each column. It refuses a `public` that does not suit them."""
    if not isinstance(public, Mapping | None):
        raise ValueError(f"`public` must be a dict from columns to their bounds or categories, not {public!r}.")
    named = {str(header): given for header, given in (public or {}).items()}
    if unknown := named.keys() - declared.keys():
        raise ValueError(f"`public` names {min(unknown)!r}, which is not a column of the metadata.")
    return {name: _variable(name, each, named.get(name)) for name, each in declared.items()}


def _gap(high: str) -> str:
    return f"{high}\N{UNIT SEPARATOR}gap"


class Variables:
    def __init__(self, declared: Mapping[str, Declared], public: Mapping[Hashable, Any] | None, ties: Ties) -> None:
        self.declared, self._columns = declared, public_variables(declared, public)
        self._increments, self._lows, self._groups = ties.increments, dict[str, str](), list[list[str]]()
        for group in ties.combinations:
            touched = [each for each in self._groups if set(each) & set(group)]
            self._groups = [each for each in self._groups if each not in touched]
            self._groups.append([name for name in declared if any(name in each for each in [group, *touched])])
        self._grouped = {name for group in self._groups for name in group}
        for low, high in ties.orders:
            # A column has one gap at most, and is rebuilt after its lower one. Other orders are met by rejection.
            if high not in {*self._lows, *self._lows.values()} and not {low, high} & self._grouped:
                self._lows[high] = low

    def all(self) -> list[Variable]:
        found = dict(self._columns)
        for name, increment in self._increments.items():
            found[name] = replace(found[name], steps=(float(increment),))
        for high, low in self._lows.items():
            title = f"The gap from column {low!r} to {high!r}"
            steps = found[high].steps if found[high].steps == found[low].steps else NUMBER_STEPS
            found[_gap(high)] = Variable(_gap(high), title, steps, misread=self._columns[high].misread)
        for first, *others in self._groups:
            found[first] = Variable(first, f"The combination of columns {', '.join(map(repr, [first, *others]))}")
            found = {name: each for name, each in found.items() if name not in others}
        return list(found.values())

    def read(self, frame: pd.DataFrame) -> dict[str, pd.Series]:
        """Numbers and dates as floats, and categories as their keys."""
        values: dict[str, pd.Series] = {}
        for name, variable in self._columns.items():
            if name in self._grouped or not variable.steps:
                reader = cells.key_of if name in self._grouped else _reader(self.declared[name])
                values[name] = pd.Series(read_cells(frame[name], reader), dtype=object)
            else:
                numbers = pd.Series(read_cells(frame[name], _reader(self.declared[name])), dtype=float) + 0.0
                values[name] = numbers.clip(*variable.bounds or ()).mask(numbers == UNREADABLE, UNREADABLE)
        own = dict(values)
        for high, low in self._lows.items():
            has_low = np.isfinite(own[low])
            # Rounded, because the difference of two decimals has an error in its last digits.
            gaps = (own[high] - own[low].where(has_low)).clip(lower=0)
            values[_gap(high)] = gaps.round(3 if self.declared[high].kind == "date" else 8) + 0.0
            values[high] = own[high].mask(has_low)
        for first, *others in self._groups:
            keys = zip(values[first], *map(values.pop, others), strict=True)
            values[first] = pd.Series([f"[{','.join(each)}]" for each in keys], dtype=object)
        return values

    def write(self, drawn: Mapping[str, Any]) -> pd.DataFrame:
        """The user's columns, in dtypes that follow from the drawn values alone."""
        values = {name: list(map(json.loads, each)) if each.dtype == object else each for name, each in drawn.items()}
        for group in self._groups:
            values |= dict(zip(group, map(list, zip(*values[group[0]], strict=True)), strict=True))
        for high, low in self._lows.items():
            rebuilt = np.round(values[low] + values[_gap(high)], 8)
            if increment := self._increments.get(high):
                rebuilt = np.ceil(rebuilt / increment) * increment
            bounds = self._columns[high].bounds or (-np.inf, np.inf)
            values[high] = np.where(np.isnan(values[low]), values[high], np.clip(rebuilt, *bounds))
        return pd.DataFrame({name: _written(name, values[name], each) for name, each in self.declared.items()})


def _written(name: str, values: Sequence[Any], declared: Declared) -> pd.Series:
    if declared.kind == "generated":
        # Stand-ins, from which SDV takes only the dtype and the nulls.
        drawn, serial = pd.Series(values, dtype=object), pd.Series(range(len(values)))
        is_number = (drawn == json.loads(NUMBER)).sum() > (drawn == json.loads(TEXT)).sum()
        return (serial if is_number else serial.map(lambda row: f"{row:x}-{name.encode().hex()}")).where(drawn.notna())
    if isinstance(values, list):
        labels = pd.Series(values, dtype=object).pipe(lambda each: each.where(each.notna(), np.nan))
        is_long = any(isinstance(each, int) and abs(each) > 2**53 for each in values)
        return labels if (inferred := labels.infer_objects()).dtype == float and is_long else inferred
    numbers = pd.Series(values)
    if declared.kind == "number":
        return numbers.astype("int64") if ((numbers % 1 == 0) & (numbers.abs() < 2**63)).all() else numbers
    milliseconds = (numbers.clip(cells.FIRST_MOMENT, cells.LAST_MOMENT) * 1000).round()
    moments = pd.to_datetime(milliseconds.astype("Int64"), unit="ms").astype("datetime64[ns]")
    format = _date_format(declared)
    return moments.dt.tz_localize("UTC").dt.strftime(format) if format else moments
