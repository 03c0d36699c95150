"""Find the form in which a column holds its dates."""

from __future__ import annotations

import itertools
import math
import re
import warnings
from dataclasses import replace
from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format  # type: ignore[attr-defined]

from tabddpm_onnx.core.columns.dates import NUMBER_KINDS, RESOLUTIONS, SPELLINGS, DateForm, padded, unboxed
from tabddpm_onnx.core.columns.markers import ISO, ORDINARY_YEARS, stand_ins, strptime
from tabddpm_onnx.core.columns.numbers import LONGEST_CELL
from tabddpm_onnx.core.rules.expressions import decimals_of

from .crowd import Crowd
from .words import texts_of

EXAMPLES = 200
MAX_MARKERS = 10
SHORTEST_MONTH = 28
ISO_MOMENT = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d(?::?\d\d)?)?)?"
ZONED = r":\d\d[.\d]*(?:Z|[-+][\d:]+)$"  # how such a moment ends if it has a zone
SERIALS, LAST_SERIAL = (1, 73_051), 2_958_465  # a spreadsheet's days from 1900 to 2100, and 9999-12-31
YEARS_END = 3_000  # smaller numbers are years
DIGIT_FORMATS = {6: ["%y%m%d", "%m%d%y", "%d%m%y"], 8: ["%Y%m%d", "%m%d%Y", "%d%m%Y"]}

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
    *("%H.%M", "%H.%M.%S", "%I.%M %p", "%I.%M.%S %p", "%I.%M.%S.%f %p"),
]


class AmbiguousDatesError(ValueError):
    """The dates fit several formats, which read them differently."""

    def __init__(self, format: str, other: str) -> None:
        super().__init__(f"its dates read as both {format!r} and {other!r}")
        self.format = format


def kind_of(present: pd.Series) -> str:
    """As pandas infers it, which calls any mix of dates and timestamps dates."""
    kind = pd.api.types.infer_dtype(present)
    is_timed = kind == "date" and any(isinstance(cell, datetime) and cell.time() != time() for cell in present)
    return "datetime" if is_timed else kind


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
    before_clock = r"(?:^|(,? |T))(?=\d\d?(?::| ?[AaPp][Mm]$|(?<=[ T]\d)\.\d\d|(?<=[ T]\d\d)\.\d\d))|$"
    day, joint, clock = re.split(before_clock, examples.iloc[0], maxsplit=1)
    days = [each for each in DAY_FORMATS if strptime(day, each)] if day else [""]
    clocks = [each for each in CLOCK_FORMATS if strptime(clock, each)] if clock else [""]
    listed = [day + (joint or "") + clock for day in days for clock in clocks]
    return [format for format in dict.fromkeys(guessed + listed) if format]


def _reading(text: pd.Series, format: str) -> pd.Series | None:
    """None unless every value fits. Those beyond the reach of pandas are left out."""
    instants = pd.to_datetime(text, format=format, errors="coerce", utc=True)
    return instants.dropna() if all(strptime(value, format) for value in text[instants.isna()]) else None


def _longest_if_uneven(text: pd.Series) -> str | None:
    """ISO timestamps that leave out their zeros, as databases write them, fit no one format."""
    lengths = text.str.len()
    if lengths.nunique() < 2 or not text.str.fullmatch(ISO_MOMENT).all() or text.str.contains(ZONED).nunique() > 1:
        return None
    return str(text.iloc[text.str.replace(r"(?<=:\d\d)([.\d]*)[-+Z].*", r"\1", regex=True).str.len().argmax()])


def _padded_digits(text: pd.Series) -> pd.Series | None:
    """Dates of six or eight digits, with the leading zeros that they lost as numbers."""
    if not text.str.fullmatch(r"\d{3,8}").all() or (width := text.str.len().max()) < 5:
        return None
    return text.str.zfill(width + width % 2)


def _digit_formats(text: pd.Series) -> list[str]:
    if text.str.fullmatch(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])").all():
        return ["%Y%m"]
    formats = DIGIT_FORMATS[len(text.iloc[0])]
    years = {each: pd.to_datetime(text, format=each, errors="coerce").dt.year for each in formats}
    return [each for each in formats if years[each].isin(ORDINARY_YEARS).any()]


def as_serials(values: pd.Series) -> pd.Series | None:
    """The numbers, if all of them can be a spreadsheet's dates."""
    if any(cell.startswith("0") for cell in texts_of(values)):
        return None
    days = pd.to_numeric(values, errors="coerce").astype(float)
    return days if len(days) and (days.between(*SERIALS) | (days // 1 == LAST_SERIAL)).all() else None


def guess_format(text: pd.Series, day_first: bool | None = None) -> str:
    """The one format that all values fit. `day_first` chooses where several do."""
    text = text.dropna().drop_duplicates()
    if text.empty:
        raise ValueError("it holds no date")
    if text.str.len().max() > LONGEST_CELL:
        raise ValueError(f"it holds text of over {LONGEST_CELL} characters")
    if longest := _longest_if_uneven(text):
        text = pd.Series([longest])
    if (digits := _padded_digits(text)) is not None:
        text, candidates = digits, _digit_formats(digits)
    else:
        candidates = _candidates(text.iloc[:: max(1, len(text) // 20)])
    readings = {format: reading for format in candidates if (reading := _reading(text, format)) is not None}
    if not readings:
        raise ValueError(f"its dates, such as {text.iloc[0]!r}, share no format")
    # 13/01/21 is rarely in 2013. Days that are taken for years scatter the dates over decades.
    years = {format: reading.dt.year.nunique() for format, reading in readings.items()}
    fewest = min((count for format, count in years.items() if not format.startswith("%y")), default=math.inf)
    fitting = [format for format in readings if not format.startswith("%y") or years[format] < fewest]
    fitting = [format for format in fitting if format.startswith("%d") == day_first] or fitting
    if fewest >= SHORTEST_MONTH:  # those years are every day of a month
        fitting = [each for each in fitting if each.startswith("%y") and 2 * years[each] < fewest] or fitting
    for other in fitting[1:]:
        if not readings[other].equals(readings[fitting[0]]):
            raise AmbiguousDatesError(fitting[0], other)
    return fitting[0]


def _one_zone(moments: list[Any]) -> str | int | None:
    """Mixed offsets name no zone, so their instants are given back in UTC."""
    zones = {describe_zone(moment.tzinfo, moment) for moment in moments if getattr(moment, "tzinfo", None)}
    return zones.pop() if len(zones) == 1 else "UTC" if zones else None


def _with_markers(form: DateForm, present: pd.Series) -> DateForm:
    cells, format = form.cells(present)
    found = stand_ins(cells, format).drop_duplicates()
    if len(found) > MAX_MARKERS:
        raise ValueError(
            f"{len(found):,} of its dates, such as {cells[found.index[0]]}, lie outside the years "
            f"{ORDINARY_YEARS[0]} to {ORDINARY_YEARS[-1]}, where only a few markers may"
        )
    texts = [cell if format else cell.isoformat() for cell in cells[found.index]]
    return replace(form, markers=sorted(map(list, zip(found.tolist(), texts, strict=True))))


def _first_year(years: pd.Series) -> int:
    """Two-digit years start after their widest gap, in the century that centres them nearest to 2000."""
    ends = np.unique(years % 100)
    gaps = np.diff(ends, append=ends[0] + 100)
    first = int(ends[gaps.argmax()] + (gaps.max() + 1) // 2)
    return (first - 1900) % 100 + 1900


def _text_form(form: DateForm, present: pd.Series) -> DateForm:
    text = form.cells(present)[0].astype(object)
    format = padded(form.format or guess_format(text))
    is_uneven = bool((longest := _longest_if_uneven(text)) and _reading(pd.Series([longest]), format) is not None)
    is_short = form.style == "text" and _padded_digits(text) is not None and not text.str.startswith("0").any()
    spellings = ["unpadded_digits"] if is_short and format[:2] != "%Y" else []
    form = _with_markers(replace(form, format=format, is_uneven=is_uneven, spellings=spellings), text)
    instants = form.parse(text)
    text = text[instants.notna() & ~form.is_marker(instants)]
    examples = text.iloc[:: max(1, len(text) // EXAMPLES)]
    if "%z" in format.lower():
        moments = [pd.to_datetime(value, format=ISO if is_uneven else format) for value in examples]
        form = replace(form, zone=_one_zone(moments))
    if "%y" in format and len(text):
        form = replace(form, first_year=_first_year(instants.dropna().dt.year))
    instants = form.parse(examples)

    def likeness(form: DateForm) -> tuple[int, int]:
        written = replace(form, style="text").render(instants)
        return int((written == examples).sum()), -int((written.str.len() - examples.str.len()).abs().sum())

    for spelling in (each for each in SPELLINGS if not (is_uneven and each.startswith("unpadded"))):
        form = max(form, replace(form, spellings=[*form.spellings, spelling]), key=likeness)
    for spelling in form.spellings[len(spellings) :]:  # a later one may have done its work
        form = max(replace(form, spellings=[each for each in form.spellings if each != spelling]), form, key=likeness)
    return form


def find_date_form(values: pd.Series, format: str | None) -> DateForm:
    present = unboxed(values).dropna().drop_duplicates().reset_index(drop=True)
    kind = kind_of(present)
    if present.empty and present.dtype.kind != "M":
        form = DateForm("text", format or "%Y-%m-%d", [], None, "ns")
    elif kind in ("datetime64", "datetime", "date", "time"):
        form = _with_markers(DateForm(kind if kind in ("date", "time") else "timestamp", None, [], None, "ns"), present)  # type: ignore[arg-type]
        if zone := getattr(present.dtype, "tz", None):
            form = replace(form, zone=describe_zone(zone, present.iloc[0] if len(present) else None))
        elif kind == "datetime":
            form = replace(form, zone=_one_zone(list(present.iloc[:EXAMPLES])))
    elif format is None and (days := as_serials(present)) is not None and days.median() > YEARS_END:
        style: Any = "serial" if kind in NUMBER_KINDS else "serial_text"
        form = _with_markers(DateForm(style, None, [], None, "ns", digits=decimals_of(days.to_numpy())), present)
    else:
        form = _text_form(DateForm("integer" if kind in NUMBER_KINDS else "text", format, [], None, "ns"), present)
    instants = form.parse(present)
    ordinary = instants[~form.is_marker(instants)]
    exact = (each for each in RESOLUTIONS if replace(form, resolution=each, markers=[]).snap(ordinary).equals(ordinary))
    return narrowed(replace(form, resolution=next(exact)), instants)


def narrowed(form: DateForm, instants: pd.Series) -> DateForm:
    """The form with only the markers that these instants have, and with their span."""
    if not form.markers:
        return form
    is_marker = form.is_marker(instants)
    seen, ordinary = set(instants[is_marker].astype("int64")), instants[~is_marker].dropna().astype("int64")
    span = [int(ordinary.min()), int(ordinary.max())] if seen and len(ordinary) else []
    return replace(form, markers=[marker for marker in form.markers if marker[0] in seen], span=span)


def for_files(form: DateForm, instants: pd.Series, ends: list[float] | None, crowd: Crowd) -> DateForm:
    """The form without rare markers, and with the `ends` of drawn dates as its span."""
    if not form.span:  # without ordinary dates, the markers are the column's categories
        return form
    is_listed = crowd.is_common([stand_in for stand_in, _ in form.markers], instants.astype("int64"))
    span = [int(end) for end in ends] if ends else form.span
    markers = list(itertools.compress(form.markers, is_listed))
    return replace(form, markers=markers, span=span, has_rare_markers=not is_listed.all())
