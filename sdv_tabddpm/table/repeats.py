"""Mend rows that repeat a key which must be unique, by moving one of its columns as little as will do."""

from __future__ import annotations

import decimal
from collections.abc import Callable, Iterator
from itertools import chain, count, pairwise
from typing import Any

import pandas as pd

from .foreign_keys import Key

Alternatives = Callable[[Any], Iterator[Any]]  # for a value, the best first


def numbered(length: int | None) -> Alternatives:
    """For text: `ann@example.org` is followed by `ann2@example.org`."""

    def alternatives(value: str) -> Iterator[str]:
        start, at, end = value.partition("@")
        for number in count(2):
            if length and len(f"{number}{at}{end}") > length:
                return
            yield f"{start[: length - len(f'{number}{at}{end}') if length else None]}{number}{at}{end}"

    return alternatives


def stepped(real: pd.Series) -> Alternatives:
    """For numbers and dates: by the real values' smallest gap, and beyond their largest only once the rest is full."""
    ordered = real.dropna().drop_duplicates().sort_values().tolist()
    is_float = isinstance(ordered[0], float)
    if is_float:  # whose sums would grow digits
        ordered = [decimal.Decimal(str(value)) for value in ordered]
    if len(ordered) < 2:
        return lambda value: iter(())
    low, high, step = ordered[0], ordered[-1], min(later - earlier for earlier, later in pairwise(ordered))
    beyond = (high + steps * step for steps in count(1))  # shared, so that no value is tried twice

    def within(start: Any) -> Iterator[Any]:
        for steps in range(1, int((high - low) / step) + 1):
            yield from (each for each in (start + steps * step, start - steps * step) if low <= each <= high)

    def alternatives(value: Any) -> Iterator[Any]:
        values = chain(within(decimal.Decimal(str(value)) if is_float else value), beyond)
        return map(float, values) if is_float else values

    return alternatives


def nearest_among(values: pd.Series) -> Alternatives:
    """For any column: its other values, from the next in order outwards."""
    ordered = sorted(values.dropna().unique(), key=lambda value: (isinstance(value, str), value))
    places = {value: place for place, value in enumerate(ordered)}

    def alternatives(value: Any) -> Iterator[Any]:
        place = places.get(value, 0)
        for distance in range(len(ordered)):
            yield from (ordered[each] for each in (place + distance, place - distance) if 0 <= each < len(ordered))

    return alternatives


def is_repeat(rows: pd.DataFrame, key: Key) -> pd.Series:
    """As in SQL, nulls never repeat."""
    return rows.duplicated(list(key)) & rows[list(key)].notna().all(axis=1)


def without_repeats(rows: pd.DataFrame, key: Key, column: str, alternatives: Alternatives) -> pd.Series:
    """New values for `column`. A row for which none is free stays a repeat."""
    values, repeats = rows[column].tolist(), is_repeat(rows, key).to_numpy().nonzero()[0]
    if not len(repeats):
        return rows[column]
    groups = list(zip(*(rows[name].tolist() for name in key if name != column), strict=True)) or [()] * len(rows)
    taken, searches = set(zip(groups, values, strict=True)), dict[Any, Iterator[Any]]()
    for place in repeats:
        group, value = groups[place], values[place]
        search = searches.setdefault((group, value), alternatives(value))  # goes on where its last twin stopped
        values[place] = next((each for each in search if (group, each) not in taken), value)
        taken.add((group, values[place]))
    return pd.Series(values, rows.index, rows[column].dtype)


def siblings(rows: pd.DataFrame, key: Key, column: str) -> Any:
    """`column`, grouped by the rest of `key`."""
    return rows[column].groupby([rows[name] for name in key if name != column] or (lambda _: 0), dropna=False)


def counts_from(rows: pd.DataFrame, key: Key, column: str) -> int | None:
    """If `column` numbers the rows that share the rest of `key`, as an order's lines are numbered: its first number."""
    if not pd.api.types.is_integer_dtype(rows[column]) or rows[column].hasnans:
        return None
    first, groups = int(rows[column].min()), siblings(rows, key, column)
    return first if first in (0, 1) and (groups.max() - groups.size() == first - 1).all() else None
