"""Read real cells one at a time, by what is declared alone.

No reader fails, warns, or looks at another cell or at the column's dtype: one row could change any of those.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.dates import CLOCK_DAY
from tabddpm_onnx.core.columns.layout import Floats
from tabddpm_onnx.core.columns.markers import ORDINARY_YEARS
from tabddpm_onnx.core.columns.numbers import MINUS_SIGNS, NULL_WORDS, SPACES

UNREADABLE = math.inf  # among numbers and dates, where a null is NaN
NULL = "null"  # among categories, each of which is known by its JSON
NUMBER, TEXT = "0", '""'  # all that is read of a made-up column's cell, beside `NULL`
SMALLEST, LARGEST = 1e-60, 1e60  # so that no gap or density overflows. Less is zero, and more is unreadable
EPOCH = datetime(1970, 1, 1)
FIRST_MOMENT, LAST_MOMENT = (
    (datetime(year, 1, 1) - EPOCH).total_seconds() for year in (ORDINARY_YEARS[0] + 1, ORDINARY_YEARS[-1])
)
AMOUNT = re.compile(
    rf"(?P<sign>[{MINUS_SIGNS}(+]?)[$€£¥₹]?\s?(?P<late_sign>-?)"
    rf"(?P<digits>(?:[1-9]\d{{0,2}}(?:[,'{SPACES}]\d{{3}})+|\d*)(?:\.\d*)?(?:[eE][-+]?\d+)?)\s?[$€£¥₹%]?(?P<end>\)?)"
)
PLAIN_NUMBER = re.compile(r"(?:\+|(-))?(\d+)(?:\.(\d*))?", re.ASCII)
ISO_8601 = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[-+]\d\d(?::?\d\d)?)?)?", re.ASCII)


def _is_null(cell: Any) -> bool:
    if isinstance(cell, Decimal):
        return cell.is_nan()  # pandas raises for a signalling one
    return pd.api.types.is_scalar(cell) and bool(pd.isna(cell))


def _is_blank(cell: Any) -> bool:
    return cell.strip().lower() in NULL_WORDS if isinstance(cell, str) else _is_null(cell)


def number_of(cell: Any) -> float:
    if _is_blank(cell):
        return math.nan
    number = UNREADABLE
    with suppress(ValueError, TypeError, OverflowError):
        if isinstance(cell, timedelta | np.timedelta64):
            number = pd.Timedelta(cell).total_seconds()
        elif isinstance(cell, Real | Decimal | np.bool_):
            number = float(cell)
        elif isinstance(cell, str) and (amount := AMOUNT.fullmatch(cell.strip())):
            is_negative = amount["late_sign"] or amount["sign"] not in ("", "+")
            if (amount["sign"] == "(") == bool(amount["end"]):
                number = float("-" * bool(is_negative) + re.sub(f"[,'{SPACES}]", "", amount["digits"]))
    return 0.0 if abs(number) < SMALLEST else number if abs(number) <= LARGEST else UNREADABLE


def _moment_of(cell: Any, format: str | None) -> datetime:
    if isinstance(cell, time):
        return datetime.combine(CLOCK_DAY, cell)
    if isinstance(cell, date | np.datetime64):
        return pd.Timestamp(cell).to_pydatetime(warn=False)
    if format and not isinstance(cell, str):  # a number, which has lost its leading zeros
        cell = str(int(cell)).zfill(len(CLOCK_DAY.strftime(format)))
    if format:
        with suppress(ValueError):
            return datetime.strptime(cell.strip(), format)
    if not ISO_8601.fullmatch(cell) or (format or "").startswith("%Y-%d"):
        raise ValueError
    return pd.Timestamp(cell).to_pydatetime(warn=False)


def seconds_of(cell: Any, format: str | None) -> float:
    """Since 1970, in UTC if the cell has a zone. Text is in `format`, or else ISO 8601."""
    if _is_blank(cell):
        return math.nan
    with suppress(ValueError, TypeError, OverflowError):
        moment = _moment_of(cell, format)
        seconds = (moment - EPOCH.replace(tzinfo=moment.tzinfo and timezone.utc)).total_seconds()
        return seconds if FIRST_MOMENT <= seconds <= LAST_MOMENT else UNREADABLE
    return UNREADABLE


def key_of(cell: Any) -> str:
    """1 and 1.0 are one category, because a single null turns a column of the one into the other."""
    if _is_null(cell):
        return NULL
    if isinstance(cell, bool | np.bool_):
        return json.dumps(bool(cell))
    if isinstance(cell, int | np.integer) and not isinstance(cell, np.timedelta64) and abs(int(cell)) < LARGEST:
        return str(int(cell))
    if isinstance(cell, Real | Decimal) and math.isfinite(number := number_of(cell)):
        if isinstance(cell, Decimal) and cell == int(cell):  # a float would drop a long code's last digits
            return str(int(cell))
        return str(int(number)) if number.is_integer() else repr(number)
    return json.dumps("inf" if isinstance(cell, int) else str(cell))


def person_of(cell: Any) -> str:
    """7, 7.0, "7" and "007" are one person, and so are ids that differ in case or in the spaces around them."""
    if _is_blank(cell):
        return NULL
    text = str(json.loads(key_of(cell))).strip().casefold()
    if number := PLAIN_NUMBER.fullmatch(text):
        sign, whole, fraction = number.groups("")
        text = f"{sign}{whole.lstrip('0')}.{fraction.rstrip('0')}"
    return json.dumps(text)


def kind_of(cell: Any) -> str:
    return NULL if _is_null(cell) else NUMBER if isinstance(cell, Real) else TEXT


def read_cells(values: pd.Series, reader: Callable[[Any], Any]) -> Any:
    """Equal cells share a call only if they are of one type: 1 equals True, and the first would speak for both."""
    if values.dtype.kind not in "iufbmM" or isinstance(values.dtype, pd.ArrowDtype):
        texts: dict[str, Any] = {}

        def read(cell: Any) -> Any:
            if not isinstance(cell, str):
                return reader(cell)
            return texts[cell] if cell in texts else texts.setdefault(cell, reader(cell))

        return np.fromiter(map(read, values), object, len(values))
    codes, distinct = pd.factorize(values)
    return np.array([*map(reader, distinct), reader(None)], dtype=object)[codes]


def is_multiple(numbers: Floats, step: float) -> Any:
    """Also where a float32 was widened, or sums have left an error in the last digits."""
    with np.errstate(over="ignore"):
        nearest = np.round(numbers / step) * step
        return np.isclose(nearest, numbers, rtol=1e-14, atol=0) | (nearest.astype(np.float32) == numbers)
