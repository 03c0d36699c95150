"""Read COLUMN=VALUE: a value, a range such as `30..40`, or a choice such as `nurse|cook`."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from ..arguments import option
from ..columns.column import Column

RANGE, CHOICE = "..", "|"
ALL_TIME = pd.Timestamp("1677-09-23"), pd.Timestamp("2262-04-10")  # the open ends of a range, in any zone


def column_of(text: str, names: Iterable[str]) -> str:
    """Names and values may both hold "=", so the name is looked for among the columns."""
    name = max((name for name in names if text.startswith(f"{name}=")), key=len, default=None)
    if name is None:
        raise ValueError(f"{option('condition')} takes COLUMN=VALUE with a column of the table, not {text!r}.")
    return name


def read_conditions(texts: Sequence[str], columns: Mapping[str, Column]) -> dict[Hashable, Any]:
    """For each header a value, None for a null, a closed `pd.Interval`, or a set of values."""
    asked: dict[str, list[Any]] = {}
    for text in texts:
        name = column_of(text, columns)
        asked.setdefault(name, []).extend(_options(columns[name], text[len(name) + 1 :]))
    conditions: dict[Hashable, Any] = {}
    for name, options in asked.items():
        distinct = set(options)
        if len(distinct) > 1 and any(isinstance(each, pd.Interval) for each in distinct):
            raise ValueError(f"Column {name!r} can have one range, or several values, but not both.")
        conditions[columns[name].header] = distinct if len(distinct) > 1 else options[0]
    return conditions


def _options(column: Column, text: str) -> list[Any]:
    categories = {str(each): each for each in column.categories or column.words or () if each is not None}
    is_ordered = column.kind in ("number", "date") or _has_numeric_categories(column)

    def meaning(part: str) -> Any:
        if part in categories:
            return categories[part]
        if RANGE in part and is_ordered:
            return _range(column, part)
        return _value(column, part) if part else None

    return [meaning(part) for part in ([text] if text in categories else text.split(CHOICE))]


def _has_numeric_categories(column: Column) -> bool:
    return pd.api.types.infer_dtype(column.categories or []) in ("integer", "floating", "mixed-integer-float")


def _value(column: Column, text: str) -> Any:
    """Written as the column writes it. A number may leave out its unit, and a date may be in ISO form."""
    if column.kind == "date":
        return _moment(column, text)
    if column.kind == "number":
        return column.to_plain(pd.Series([text], dtype=object)).tolist()[0]
    if _has_numeric_categories(column):
        try:
            return pd.to_numeric(pd.Series([text])).tolist()[0]
        except ValueError:
            raise ValueError(f"Column {column.header!r} holds numbers, and {text!r} is not one.") from None
    return text


def _moment(column: Column, text: str) -> pd.Timestamp:
    try:
        instant = column.to_plain(pd.Series([text], dtype=object)).iloc[0]
    except ValueError as error:
        try:
            instant = column.to_plain(pd.Series([pd.to_datetime(text, format="ISO8601")])).iloc[0]
        except ValueError:
            raise error from None
    return _for_column(column, instant)


def _for_column(column: Column, instant: pd.Timestamp) -> pd.Timestamp:
    """Plain instants are in UTC, and without saying so they would be read in the column's zone."""
    return instant.tz_localize("UTC") if column.date_form and column.date_form.zone is not None else instant


def _range(column: Column, text: str) -> Any:
    start, _, end = text.partition(RANGE)
    if not (start or end) or end.startswith(".") or RANGE in end:
        raise ValueError(f"Column {column.header!r}: write a range as LOW..HIGH, LOW.. or ..HIGH, not {text!r}.")
    widest: list[Any] = (
        [_for_column(column, each) for each in ALL_TIME] if column.kind == "date" else [-math.inf, math.inf]
    )
    low, high = (_value(column, part) if part else far for part, far in zip((start, end), widest, strict=True))
    if not low <= high:
        raise ValueError(f"Column {column.header!r}: the range {text!r} ends before it starts.")
    return pd.Interval(low, high, closed="both")
