"""Text among numbers or dates. A word such as `unlimited` is a state of its column, and a typed note is not kept."""

from __future__ import annotations

import re

import pandas as pd

from tabddpm_onnx.core.columns.numbers import LONGEST_CELL, NULL_WORDS

from .crowd import COMMON
from .ranges import TINY

STRAY_SHARE = 0.02  # of the values: so few cells in another form are slips, and more are refused
RARE_WORDS = 3  # different ones; more would be single rows' values
ERROR_CELL = r"#[A-Z/0_]+[!?]|#N/A|#+|Err:\d+"
NO_DATE = r"\D*|0{4}-00-00(?:[ T][0:.]+)?|00[./-]00[./-]0+|0{6}|0{8}"
UNDATED = re.compile(rf"{NO_DATE}|{ERROR_CELL}")
# It starts with a word that names no month or weekday, as in "after 2 pm".
DATED_NOTE = re.compile(r"(?i)(?!jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]{3}")
LIMIT = r"[<>\u2264\u2265]=? ?-?[\d.,]{1,9}\D{0,9}|\d{1,9}\+\D{0,9}"  # as in <0.5 and 65+
STOCK_WORDS = (
    r"tb[acd]|unknown|unlimited|pending|present|current|ongoing|open|never|free|varies|various|trace|on request|"
    r"withheld|confidential|refused|declined|not (?:applicable|available|known|detected)"
)
# These are kept though few rows have them. Any other rare word may be a name or a diagnosis.
STOCK = re.compile(rf"[^\w\s]{{1,3}}|{STOCK_WORDS}|(?=0)(?:{NO_DATE})|{LIMIT}", re.IGNORECASE)
NOTE = re.compile(rf"\D*|[(\[]?[^\W\d][^\d\s-]*\d?[)\]]?|[^\W\d]+[\s:,].*|.*@.*|{LIMIT}|{NO_DATE}", re.DOTALL)


def is_blank(cell: str) -> bool:
    return cell.strip().lower() in NULL_WORDS or re.fullmatch(ERROR_CELL, cell.strip()) is not None


def texts_of(values: pd.Series) -> list[str]:
    """The different cells that are text."""
    return [cell for cell in values.unique() if isinstance(cell, str)] if values.dtype.kind in "OU" else []


def is_no_date(values: pd.Series) -> pd.Series:
    """Any text beside date objects, or else words and notes. Names of months alone are dates."""
    texts = texts_of(values)
    if len(texts) == values.nunique():
        words = [cell for cell in texts if UNDATED.fullmatch(cell.strip())]
        if 2 * len(notes := [cell for cell in texts if DATED_NOTE.match(cell)]) < len(texts):
            words = list({*words, *notes})
        texts = words if len(words) < len(texts) else list(filter(is_blank, texts))
    return values.isin(texts) if texts else pd.Series(False, values.index)


def kept_words(strays: pd.Series) -> list[str]:
    """Of the cells that hold no number or date. The commonest comes first."""
    counts = strays.astype(object).value_counts()
    counts = counts[[isinstance(cell, str) and not is_blank(cell) for cell in counts.index]]
    is_few = (counts < COMMON).sum() <= RARE_WORDS
    return [
        word
        for word, count in zip(counts.index, counts, strict=True)
        if count >= COMMON or (is_few and STOCK.fullmatch(word.strip()))
    ]


def check_strays(strays: pd.Series, values: int, kind: str, *, allows_slips: bool = True) -> None:
    """Refuse a column that would lose too much, beside so many `values` that are read."""
    said = [cell.strip() for cell in map(str, strays) if not is_blank(cell)]
    slips = [cell for cell in said if len(cell) <= LONGEST_CELL and not NOTE.fullmatch(cell)]
    if len(slips) > allows_slips * max(values >= TINY, STRAY_SHARE * values):
        raise ValueError(f"{slips[0]!r} is not a {kind} in the form of the others")
    if said and (not values or len(said) - strays.isin(kept_words(strays)).sum() > values):
        raise ValueError(f"{len(said):,} of its values are words, such as {said[0][:LONGEST_CELL]!r}")
