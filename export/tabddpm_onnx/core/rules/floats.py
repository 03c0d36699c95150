"""Between plain columns and the floats that rules work on. A marker such as 9999-12-31 counts as missing."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..columns.column import Column, as_series, object_array, positions_in
from ..columns.dates import from_clock, instants_at, to_clock
from ..columns.layout import Floats


def to_floats(column: Column, plain: pd.Series) -> Floats:
    if column.categories is not None:
        places = positions_in(column.categories, plain)
        return np.where(places < 0, np.nan, places)
    if column.date_form:
        clock = plain.astype("datetime64[ns]")
        if column.date_form.has_markers or column.date_form.zone is not None:
            clock = to_clock(clock.mask(column.is_marker(clock)), column.date_form.zone)
        return (clock.to_numpy() - np.datetime64(0, "ns")) / np.timedelta64(1, "s")
    return plain.to_numpy(dtype=float, na_value=np.nan, copy=True)


def from_floats(column: Column, values: Floats) -> Any:
    if column.categories is not None:
        return object_array(column.categories)[values.astype(np.intp)]
    if column.date_form:
        instants = from_clock(as_series(instants_at(values)), column.date_form.zone).to_numpy()
        absent = "NaT" if column.nullable or not column.date_form.markers else column.date_form.markers[-1][0]
        return np.where(np.isnan(values), np.datetime64(absent, "ns"), instants)
    return values


def bounds_of(column: Column, *, is_drawn: bool) -> tuple[float, float]:
    """Of the values that are drawn freely, or of those that a condition may ask for or lead to."""
    if column.bounds is None or column.categories is not None:
        return -np.inf, np.inf
    bounds = pd.Series(column.bounds, dtype="datetime64[ns]" if column.date_form else float)
    low, high = to_floats(column, column.within_ends(bounds) if is_drawn else bounds)
    return low, high
