"""SDV's built-in constraints, as data: each rebuilds columns that the model holds in another form."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .cells import Cells
from .column import object_array, positions_in
from .dates import RESOLUTIONS, DateForm, from_clock, to_clock
from .decoders import instants_from, limit, nanoseconds
from .layout import Flags

LAST_INSTANT = pd.Timestamp("2261-01-01").value  # after every stand-in, with room to round


@dataclass(frozen=True)
class Constraint:
    name: str
    columns: list[str]

    def reverse(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Rebuild `columns` from the ones that the model holds."""
        raise NotImplementedError

    def is_valid(self, rows: pd.DataFrame) -> Flags:
        raise NotImplementedError

    def derive(self, cells: Cells) -> Cells:
        """What known values of `columns` say about the columns that the model holds."""
        return {}

    def reconcile(self, rows: pd.DataFrame, cells: Cells) -> None:
        """Adjust drawn rows, before `reverse`, so that they lead to the known values."""

    def forbid_null(self, rows: pd.DataFrame, name: str, where: Flags) -> None:
        """Adjust drawn rows, before `reverse`, so that column `name` gets a value."""

    def carried(self) -> list[str]:
        """Columns that `derive` can pass on without knowing the others."""
        return []

    def fully_known(self, cells: Cells) -> pd.DataFrame:
        return _together(cells, self.columns)


def _together(cells: Cells, names: list[str]) -> pd.DataFrame:
    nothing = pd.Series(index=pd.RangeIndex(0), dtype=float)
    return pd.concat({name: cells.get(name, nothing) for name in names}, axis=1, join="inner")


@dataclass(frozen=True)
class Ordered(Constraint):
    """Inequality and Range: the model holds the lowest column and `log(gap + 1)` to each next one."""

    strict: bool
    is_date: bool
    base: str
    gaps: list[str]
    whole_gaps: bool
    null_pattern: str
    limits: list[dict[str, Any]]  # `bounds` and `digits` for each of `columns`

    def _numbers(self, values: Any) -> Any:
        return nanoseconds(values) if self.is_date else np.asarray(values, dtype=float)

    def _values(self, numbers: Any) -> Any:
        return instants_from(numbers) if self.is_date else numbers

    def _gaps(self, rows: pd.DataFrame) -> Any:
        gaps = np.exp(rows[self.gaps].to_numpy(dtype=float)) - 1
        return np.round(gaps) if self.whole_gaps else gaps

    def _pattern(self, is_null: tuple[bool, ...]) -> str:
        return ", ".join(itertools.compress(self.columns, is_null)) or "None"

    def _chain(self, rows: pd.DataFrame) -> Any:
        return np.column_stack([self._numbers(rows[self.base]), self._gaps(rows)]).cumsum(axis=1)

    def _lengths(self, pair: pd.DataFrame, low: str, high: str) -> Any:
        return self._numbers(pair[high]) - self._numbers(pair[low])

    def reverse(self, rows: pd.DataFrame) -> pd.DataFrame:
        chain = self._chain(rows)
        nulls = list(itertools.product((False, True), repeat=len(self.columns)))
        pattern = positions_in([self._pattern(is_null) for is_null in nulls], rows[self.null_pattern])
        chain[np.array(nulls)[np.maximum(pattern, 0)]] = np.nan
        for name, numbers, limits in zip(self.columns, chain.T, self.limits, strict=True):
            rows[name] = self._values(limit(numbers, **limits))
        return rows

    def is_valid(self, rows: pd.DataFrame) -> Flags:
        pairs = itertools.combinations([self._numbers(rows[name]) for name in self.columns], 2)
        return np.logical_not(np.any([low >= high if self.strict else low > high for low, high in pairs], axis=0))

    def derive(self, cells: Cells) -> Cells:
        derived = {self.base: cells[self.columns[0]].dropna()} if self.columns[0] in cells else {}
        for gap, (low, high) in zip(self.gaps, itertools.pairwise(self.columns), strict=True):
            pair = _together(cells, [low, high]).dropna()
            if len(pair):
                lengths = np.maximum(self._lengths(pair, low, high), 0)
                derived[gap] = pd.Series(np.log(lengths + 1), index=pair.index)
        return derived

    def reconcile(self, rows: pd.DataFrame, cells: Cells) -> None:
        if not any(name in cells for name in self.columns[1:]):
            return
        absent = np.full(len(rows), np.nan)
        known = np.column_stack(
            [self._numbers(cells[name].reindex(rows.index)) if name in cells else absent for name in self.columns]
        )
        # The model places a short gap far better than it places both of its ends.
        gaps = self._gaps(rows)
        span, total = known[:, -1] - known[:, 0], gaps.sum(axis=1)
        is_squeezed = (span >= 0) & (total > 0) & np.isnan(known[:, 1])
        gaps[is_squeezed] *= (span[is_squeezed] / total[is_squeezed])[:, None]
        base = self._numbers(rows[self.base])
        offsets = np.column_stack([np.zeros(len(rows)), gaps]).cumsum(axis=1)
        for implied in (known - offsets).T[::-1]:
            base = np.where(np.isnan(implied), base, implied)
        rows[self.base] = self._values(base)
        rows[self.gaps] = np.log(gaps + 1)

    def forbid_null(self, rows: pd.DataFrame, name: str, where: Flags) -> None:
        if name in self.columns:
            nulls = itertools.product((False, True), repeat=len(self.columns))
            without = {
                self._pattern(is_null): self._pattern(
                    tuple(flag and each != name for flag, each in zip(is_null, self.columns, strict=True))
                )
                for is_null in nulls
            }
            rows.loc[where, self.null_pattern] = rows[self.null_pattern][where].map(without).fillna("None")

    def carried(self) -> list[str]:
        return self.columns[:1]


@dataclass(frozen=True)
class OrderedDates(Ordered):
    """Dates with markers, or of different grains. A gap from a timestamp to a date starts when its day does."""

    forms: list[dict[str, Any]]
    grains: list[str]  # for each of `columns`, as numpy names it
    zones: list[str | int | None]  # whose clock tells each column's day
    compared_in: str  # the grain at which two values count as equal

    def _form(self, name: str) -> DateForm:
        return DateForm(**self.forms[self.columns.index(name)])

    def _clock(self, values: Any, name: str, grain: str = "ns") -> Any:
        instants = pd.Series(np.asarray(values, dtype="datetime64[ns]"))
        clock = to_clock(instants, self.zones[self.columns.index(name)]).to_numpy()
        return clock.astype(f"datetime64[{grain}]").astype("datetime64[ns]")

    def _start(self, values: Any, low: str, high: str) -> Any:
        return nanoseconds(self._clock(values, low, self.grains[self.columns.index(high)]))

    def _lengths(self, pair: pd.DataFrame, low: str, high: str) -> Any:
        return nanoseconds(self._clock(pair[high], high)) - self._start(pair[low], low, high)

    def _chain(self, rows: pd.DataFrame) -> Any:
        chain = [self._form(self.columns[0]).snap(rows[self.base].astype("datetime64[ns]"))]
        steps = zip(itertools.pairwise(self.columns), self._gaps(rows).T, self.zones[1:], strict=True)
        for (low, high), gap, zone in steps:
            clock = instants_from(np.minimum(self._start(chain[-1], low, high) + gap, LAST_INSTANT))
            chain.append(self._form(high).snap(from_clock(pd.Series(clock), zone)))
        return np.column_stack(list(map(nanoseconds, chain)))

    def comparable(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows with values that a plain comparison judges as this constraint does."""
        return rows.assign(**{name: self._clock(rows[name], name, self.compared_in) for name in self.columns})

    def is_valid(self, rows: pd.DataFrame) -> Flags:
        return super().is_valid(self.comparable(rows[self.columns]))

    def reconcile(self, rows: pd.DataFrame, cells: Cells) -> None:
        """The base moves by whole grains, so a timestamp keeps its drawn time of day. Markers move nothing."""
        given = {name: cells[name].astype("datetime64[ns]") for name in self.columns if name in cells}
        if not given.keys() - self.columns[:1]:
            return
        ordinary = {name: values[~self._form(name).is_marker(values)] for name, values in given.items()}
        base = rows[self.base].copy()
        super().reconcile(rows, ordinary)
        rows[self.base] = base
        chain, shift = instants_from(self._chain(rows)), np.zeros(len(rows))
        for index, name in reversed(list(enumerate(self.columns))):
            if name in ordinary:
                grain = min(self.grains[: index + 1], key=list(RESOLUTIONS).index)
                wanted, drawn = ordinary[name].reindex(rows.index), chain[:, index]
                moved = nanoseconds(self._clock(wanted, name, grain)) - nanoseconds(self._clock(drawn, name, grain))
                shift = np.where(np.isnan(moved), shift, moved)
        first = self._form(self.columns[0])
        shift[first.is_marker(first.snap(base))] = 0
        rows[self.base] = instants_from(limit(nanoseconds(chain[:, 0]) + shift, **self.limits[0]))


@dataclass(frozen=True)
class Combinations(Constraint):
    joint: str
    ids: list[str]
    combinations: list[list[Any]]

    def _positions(self, rows: pd.DataFrame) -> Any:
        lookup = {tuple(values): position for position, values in enumerate(self.combinations)}
        members = rows[self.columns].astype(object)
        with_none = np.where(members.isna(), np.array(None), members)
        return np.array([lookup.get(tuple(values), -1) for values in with_none.tolist()], dtype=np.intp)

    def reverse(self, rows: pd.DataFrame) -> pd.DataFrame:
        positions = positions_in(self.ids, rows[self.joint])
        for name, values in zip(self.columns, zip(*self.combinations, strict=True), strict=True):
            rows[name] = pd.Series(object_array(list(values))[positions], index=rows.index, dtype=object)
        return rows

    def is_valid(self, rows: pd.DataFrame) -> Flags:
        return np.asarray(self._positions(rows) >= 0)

    def derive(self, cells: Cells) -> Cells:
        known = self.fully_known(cells)
        positions = self._positions(known)
        return {self.joint: pd.Series(object_array(self.ids)[positions], index=known.index)[positions >= 0]}


@dataclass(frozen=True)
class Increments(Constraint):
    increment: float
    count: str
    limits: dict[str, Any]

    def reverse(self, rows: pd.DataFrame) -> pd.DataFrame:
        rows[self.columns[0]] = limit(rows[self.count].to_numpy(dtype=float).round() * self.increment, **self.limits)
        return rows

    def is_valid(self, rows: pd.DataFrame) -> Flags:
        return np.asarray(rows[self.columns[0]].fillna(0) % self.increment == 0)

    def derive(self, cells: Cells) -> Cells:
        return {self.count: cells[self.columns[0]] / self.increment} if self.columns[0] in cells else {}

    def carried(self) -> list[str]:
        return self.columns


@dataclass(frozen=True)
class OneHot(Constraint):
    """The model holds either a score for each column, or the name of the column that is set."""

    scores: list[str] | None
    choice: str | None

    def reverse(self, rows: pd.DataFrame) -> pd.DataFrame:
        if self.choice:
            chosen = positions_in(self.columns, rows[self.choice])
        else:
            chosen = rows[self.scores or []].to_numpy(dtype=float).argmax(axis=1)
        rows[self.columns] = np.eye(len(self.columns))[chosen]
        return rows

    def is_valid(self, rows: pd.DataFrame) -> Flags:
        flags = rows[self.columns].to_numpy(dtype=float)
        return np.asarray(np.isin(flags, (0, 1)).all(axis=1) & (flags.sum(axis=1) == 1))

    def derive(self, cells: Cells) -> Cells:
        if not any(name in cells for name in self.columns):
            return {}
        flags = pd.DataFrame({name: cells[name].astype(float) for name in self.columns if name in cells})
        flags = flags.reindex(columns=self.columns)
        is_decided = (flags == 1).any(axis=1)
        flags[is_decided] = flags[is_decided].fillna(0)
        if self.choice:
            return {self.choice: flags[is_decided].idxmax(axis=1)}
        return {score: flags[name].dropna() for score, name in zip(self.scores or [], self.columns, strict=True)}

    def carried(self) -> list[str]:
        return [] if self.choice else self.columns


CONSTRAINTS: dict[str, Any] = {
    "ordered": Ordered,
    "ordered_dates": OrderedDates,
    "combinations": Combinations,
    "increments": Increments,
    "one_hot": OneHot,
}
