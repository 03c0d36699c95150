"""Find the form in which a column holds its dates."""

from __future__ import annotations

import re
import warnings
from dataclasses import replace
from typing import Any

import pandas as pd
from pandas.tseries.api import guess_datetime_format  # type: ignore[attr-defined]

from tabddpm_onnx.core.dates import RESOLUTIONS, SPELLINGS, DateForm

EXAMPLES = 200


def describe_zone(zone: Any, moment: Any) -> str | int:
    """A zone's name, or failing that its offset in seconds."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or str(zone)
    is_named = name == "UTC" or hasattr(zone, "key") or getattr(zone, "zone", None)
    return name if is_named else int((zone.utcoffset(moment) or pd.Timedelta(0)).total_seconds())


def guess_format(text: pd.Series) -> str:
    examples = text.iloc[:: max(1, len(text) // 20)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when it has to overrule `dayfirst`
        guesses = [guess_datetime_format(value, dayfirst=first) for first in (False, True) for value in examples]
    # Nobody writes year, day, month, though pandas offers it under `dayfirst`.
    candidates = [guess for guess in dict.fromkeys(guesses) if guess and not re.match(r"%Y\W?%d", guess)]
    readings = {guess: pd.to_datetime(text, format=guess, errors="coerce", utc=True) for guess in candidates}
    fitting = [guess for guess, reading in readings.items() if reading.notna().all()]
    if not fitting:
        raise ValueError(f"its dates, such as {text.iloc[0]!r}, share no format")
    for other in fitting[1:]:
        if not readings[other].equals(readings[fitting[0]]):
            raise ValueError(f"its dates read as both {fitting[0]!r} and {other!r}")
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
