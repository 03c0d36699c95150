"""Read `--condition COLUMN=VALUE`: a value, a range such as `30..40`, or a choice such as `nurse|cook`."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from .columns import Column

RANGE, CHOICE = "..", "|"


def read_conditions(texts: Sequence[str], columns: Mapping[str, Column]) -> dict[Hashable, Any]:
    """For each header a value, None for a null, a closed `pd.Interval`, or a set of values."""
    asked: dict[str, list[Any]] = {}
    for text in texts:
        # Names and values may both hold "=", so the name is looked for among the columns.
        name = max((name for name in columns if text.startswith(f"{name}=")), key=len, default=None)
        if name is None:
            raise ValueError(f"--condition takes COLUMN=VALUE with a column of the table, not {text!r}.")
        asked.setdefault(name, []).extend(_options(columns[name], text[len(name) + 1 :]))
    conditions: dict[Hashable, Any] = {}
    for name, options in asked.items():
        distinct = set(options)
        if len(distinct) > 1 and any(isinstance(option, pd.Interval) for option in distinct):
            raise ValueError(f"Column {name!r} can have one range, or several values, but not both.")
        conditions[columns[name].header] = distinct if len(distinct) > 1 else options[0]
    return conditions


def _options(column: Column, text: str) -> list[Any]:
    categories = {str(each): each for each in column.categories or () if each is not None}
    is_ordered = column.kind in ("number", "date") or _has_numeric_categories(column)

    def option(part: str) -> Any:
        if part in categories:
            return categories[part]
        if RANGE in part and is_ordered:
            return _range(column, part)
        return _value(column, part) if part else None

    return [option(part) for part in ([text] if text in categories else text.split(CHOICE))]


def _has_numeric_categories(column: Column) -> bool:
    return pd.api.types.infer_dtype(column.categories or []) in ("integer", "floating", "mixed-integer-float")


def _value(column: Column, text: str) -> Any:
    """Numbers and dates may be written as the column writes them, or plainly: 1200.5, 2024-01-31."""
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
            return pd.to_datetime(text, format="ISO8601")
        except ValueError:
            raise error from None
    # Plain instants are in UTC, and a moment without a zone would be read in the column's.
    return instant.tz_localize("UTC") if column.date_form and column.date_form.zone is not None else instant


def _range(column: Column, text: str) -> Any:
    start, _, end = text.partition(RANGE)
    if not (start or end) or end.startswith(".") or RANGE in end:
        raise ValueError(f"Column {column.header!r}: write a range as LOW..HIGH, LOW.. or ..HIGH, not {text!r}.")
    ends = [_value(column, part) if part else None for part in (start, end)]
    least: Any = -math.inf
    most: Any = math.inf
    if column.kind == "date":
        zoned = column.date_form is not None and column.date_form.zone is not None
        least, most = pd.Timestamp("1678-01-01"), pd.Timestamp("2262-01-01")
        ends = [None if end is None else column.to_plain(pd.Series([end])).iloc[0] for end in ends]
        if zoned:
            least, most, *ends = (None if each is None else each.tz_localize("UTC") for each in (least, most, *ends))
    low, high = least if ends[0] is None else ends[0], most if ends[1] is None else ends[1]
    if not low <= high:
        raise ValueError(f"Column {column.header!r}: the range {text!r} ends before it starts.")
    return pd.Interval(low, high, closed="both")
