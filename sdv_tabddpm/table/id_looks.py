"""Find what ids say beside their number: prefixes, the year of a date, and check digits."""

from __future__ import annotations

import re

import pandas as pd

from tabddpm_onnx.core.values.ids import CHECKS, PREFIX, YEAR, Look

from .crowd import COMMON

JUDGED_VALUES, NEARLY_ALL, MOST_PREFIXES = 2_000, 0.9, 32
FORMS = {"iban": r"[A-Z]{2}\d\d(?: ?[0-9A-Z]){11,30}", "luhn": r"\d(?:[ -]?\d){11,18}"}


def check_of(ids: pd.Series) -> str | None:
    """`ids` are text."""
    some = ids.drop_duplicates()[:JUDGED_VALUES].tolist()
    for name, form in FORMS.items() if len(some) > 2 else ():
        if sum(bool(re.fullmatch(form, each)) and CHECKS[name](each) == each for each in some) >= NEARLY_ALL * len(
            some
        ):
            return name
    return None


def prefixes_of(ids: pd.Series) -> pd.Series:
    """The counts of a few runs of letters that nearly all start with, if there are several."""
    distinct = ids.drop_duplicates()
    counts = distinct.str.extract(rf"({PREFIX.pattern})(?=[\W_]*\d)")[0].value_counts()
    common = counts[counts >= COMMON]
    return common[: MOST_PREFIXES * (1 < len(common) <= MOST_PREFIXES and common.sum() >= NEARLY_ALL * len(distinct))]


def _years(ids: pd.Series) -> pd.Series:
    return pd.to_numeric(ids.str.extract(f"({YEAR.pattern})")[0])


def bare(ids: pd.Series) -> pd.Series:
    """With one value for each part that `Look` fills in, so that the rest alone keeps ids apart."""
    if (check := check_of(ids)) == "iban":  # each country has its own length
        ids = ids[ids.str[:2] == ids.str[:2].mode()[0]]
        return ids.str[:2] + "00" + ids.str[4:]
    if check:
        return ids.str[:-1] + "0"
    if len(prefixes := prefixes_of(ids)):
        ids = ids.str.replace(PREFIX, prefixes.index[0], regex=True)
    years = _years(ids)
    is_dated = years.count() >= NEARLY_ALL * len(ids) and ids.str.len().min() > 6
    return ids.str.replace(YEAR, str(int(years.mode()[0])), n=1, regex=True) if is_dated else ids


def look_of(ids: pd.Series, dates: pd.DataFrame) -> Look:
    """`dates` are plain, and have the rows of `ids` among theirs."""
    if check := check_of(ids):
        return Look(check=check)
    prefixes, years = prefixes_of(ids), _years(ids)
    matches = {str(name): (years == each.dt.year[ids.index]).mean() for name, each in dates.items()}
    date = max((name for name in matches if matches[name] >= NEARLY_ALL), key=matches.__getitem__, default=None)
    return Look(prefixes.index.tolist(), prefixes.tolist(), date if years.nunique() > 1 else None)
