"""Find the form in which a column holds its dates."""

from __future__ import annotations

import math
import re
import warnings
from dataclasses import replace
from datetime import datetime
from typing import Any

import pandas as pd
from pandas.tseries.api import guess_datetime_format  # type: ignore[attr-defined]

from tabddpm_onnx.core.dates import RESOLUTIONS, SPELLINGS, DateForm

EXAMPLES = 200

# What pandas does not guess: two-digit years, times of day, and dates beyond its reach.
DAY_FORMATS = [
    *(
        mark.join(f"%{part}" for part in order)
        for mark in "/.-"
        for order in ("mdY", "dmY", "Ymd", "mdy", "dmy", "ymd")
    ),
    *(mark.join(f"%{part}" for part in order) for mark in "- /" for order in ("dbY", "dby", "dBY", "dBy")),
    *("%b %d, %Y", "%B %d, %Y", "%d. %m. %Y"),
]
CLOCK_FORMATS = [
    *(clock + zone for clock in ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f") for zone in ("", "%z")),
    *(clock + half for clock in ("%I", "%I:%M", "%I:%M:%S") for half in (" %p", "%p")),
]


class AmbiguousDatesError(ValueError):
    """The dates fit several formats, which read them differently."""


def describe_zone(zone: Any, moment: Any) -> str | int:
    """A zone's name, or failing that its offset in seconds."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or str(zone)
    is_named = name == "UTC" or hasattr(zone, "key") or getattr(zone, "zone", None)
    return name if is_named else int((zone.utcoffset(moment) or pd.Timedelta(0)).total_seconds())


def _candidates(examples: pd.Series) -> list[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when it has to overrule `dayfirst`
        guesses = [guess_datetime_format(value, dayfirst=first) for first in (False, True) for value in examples]
    # Nobody writes year, day, month, though pandas offers it under `dayfirst`.
    guessed = [guess for guess in guesses if guess and not re.match(r"%Y\W?%d", guess)]
    day, joint, clock = re.split(r"(?:^|(,? |T))(?=\d\d?(?::| ?[AaPp][Mm]$))|$", examples.iloc[0], maxsplit=1)
    days = [each for each in DAY_FORMATS if _strptime(day, each)] if day else [""]
    clocks = [each for each in CLOCK_FORMATS if _strptime(clock, each)] if clock else [""]
    listed = [day + (joint or "") + clock for day in days for clock in clocks]
    return [format for format in dict.fromkeys(guessed + listed) if format]


def _strptime(text: str, format: str) -> datetime | None:
    try:
        return datetime.strptime(text, format)
    except ValueError:
        return None


def _reading(text: pd.Series, format: str) -> pd.Series | None:
    """None unless every value fits. Those beyond the reach of pandas are left out."""
    instants = pd.to_datetime(text, format=format, errors="coerce", utc=True)
    return instants.dropna() if all(_strptime(value, format) for value in text[instants.isna()]) else None


def guess_format(text: pd.Series, day_first: bool | None = None) -> str:
    """The one format that all values fit. `day_first` chooses where several do."""
    text = text.dropna().drop_duplicates()
    if text.empty:
        raise ValueError("it holds no date")
    candidates = _candidates(text.iloc[:: max(1, len(text) // 20)])
    readings = {format: reading for format in candidates if (reading := _reading(text, format)) is not None}
    if not readings:
        raise ValueError(f"its dates, such as {text.iloc[0]!r}, share no format")
    # 13/01/21 is rarely in 2013. Days that are taken for years scatter the dates over decades.
    years = {format: reading.dt.year.nunique() for format, reading in readings.items()}
    fewest = min((count for format, count in years.items() if not format.startswith("%y")), default=math.inf)
    fitting = [format for format in readings if not format.startswith("%y") or years[format] < fewest]
    fitting = [format for format in fitting if format.startswith("%d") == day_first] or fitting
    for other in fitting[1:]:
        if not readings[other].equals(readings[fitting[0]]):
            raise AmbiguousDatesError(f"its dates read as both {fitting[0]!r} and {other!r}")
    return fitting[0]


def _one_zone(moments: list[Any]) -> str | int | None:
    """Mixed offsets name no zone, so their instants are given back in UTC."""
    zones = {describe_zone(moment.tzinfo, moment) for moment in moments if moment.tzinfo}
    return zones.pop() if len(zones) == 1 else "UTC" if zones else None


def _text_form(present: pd.Series, format: str | None, is_integer: bool) -> DateForm:
    text = (present.astype("int64") if is_integer else present).astype(str).drop_duplicates()
    format = (format or guess_format(text)).replace("%-", "%").replace("%#", "%")
    form = DateForm("integer" if is_integer else "text", format, [], None, "ns")
    examples = text.iloc[:: max(1, len(text) // EXAMPLES)]
    if "%z" in format.lower():
        form = replace(form, zone=_one_zone([pd.to_datetime(value, format=format) for value in examples]))
    if is_integer:
        return form
    instants = form.parse(examples)

    def likeness(form: DateForm) -> tuple[int, int]:
        written = form.render(instants)
        return int((written == examples).sum()), -int((written.str.len() - examples.str.len()).abs().sum())

    for spelling in SPELLINGS:
        form = max(form, replace(form, spellings=[*form.spellings, spelling]), key=likeness)
    return form


def find_date_form(values: pd.Series, format: str | None) -> DateForm:
    present = values.dropna()
    if isinstance(present.dtype, pd.CategoricalDtype):
        present = present.astype(present.cat.categories.dtype)
    kind = pd.api.types.infer_dtype(present)
    if kind == "date" and values.dtype.kind != "M":
        form = DateForm("date", None, [], None, "ns")
    elif kind in ("datetime64", "datetime", "date") or present.empty:
        zone = getattr(values.dtype, "tz", None)
        moments = list(present.iloc[: 1 if zone else EXAMPLES].map(pd.Timestamp))
        form = DateForm(
            "timestamp", None, [], _one_zone(moments) or (describe_zone(zone, None) if zone else None), "ns"
        )
    else:
        form = _text_form(present, format, kind in ("integer", "floating", "mixed-integer-float"))
    instants = form.parse(present.drop_duplicates())
    forms = (replace(form, resolution=resolution) for resolution in RESOLUTIONS)
    return next(form for form in forms if form.snap(instants).equals(instants))
