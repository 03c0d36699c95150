"""Dates such as 9999-12-31, which mean "never" or "unknown" and lie beyond nanosecond timestamps.

In a plain column each has a stand-in near the end of that range. It is the same in every column, and keeps their order.
"""

from __future__ import annotations

import re
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

ORDINARY_YEARS = range(1685, 2250)
ISO = "ISO8601"  # pandas' name for all of those formats at once


def strptime(text: str, format: str) -> datetime | None:
    try:
        if format == ISO:
            return datetime.fromisoformat(text)
        return datetime.strptime(re.sub(r"(\.\d{6})\d+", r"\1", text), format)
    except ValueError:
        return None


def stand_in(moment: date) -> int:
    """In nanoseconds: beyond the ordinary years, each stands for a microsecond."""
    edge = datetime(ORDINARY_YEARS.start if moment.year < ORDINARY_YEARS.start else ORDINARY_YEARS.stop, 1, 1)
    clock = [getattr(moment, part, 0) for part in ("hour", "minute", "second", "microsecond")]
    beyond = datetime(moment.year, moment.month, moment.day, *clock) - edge  # type: ignore[arg-type]
    return pd.Timestamp(edge).value + beyond // timedelta(microseconds=1)


def stood_for(nanoseconds: int) -> datetime:
    """The inverse of `stand_in`."""
    edge = datetime(ORDINARY_YEARS.start if nanoseconds < 0 else ORDINARY_YEARS.stop, 1, 1)
    return edge + timedelta(microseconds=nanoseconds - pd.Timestamp(edge).value)


def stand_ins(cells: pd.Series, format: str | None) -> pd.Series:
    """For those of these cells that are markers. `format` is that of text, and None for dates and timestamps."""
    if format is None:
        years = cells.dt.year if cells.dtype.kind == "M" else cells.map(lambda cell: getattr(cell, "year", 1970))
    else:
        years = pd.to_datetime(cells, format=format, errors="coerce", utc=True).dt.year
    far, found = cells[~years.isin(ORDINARY_YEARS)], dict[Any, int]()
    for cell in far.drop_duplicates():
        if (moment := cell if format is None else strptime(cell, format)) is None:
            break  # it is no date at all, and reading it will say so
        found[cell] = stand_in(moment)
    known = far[[cell in found for cell in far]] if len(far) else far
    return pd.Series([found[cell] for cell in known], known.index, np.int64)
