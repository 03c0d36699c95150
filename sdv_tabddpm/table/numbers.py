"""Find the form in which a column of text holds its numbers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
from faker.providers.currency import Provider as Currencies

from tabddpm_onnx.core.columns.dates import unboxed
from tabddpm_onnx.core.columns.numbers import MINUS_SIGNS, PARTS, NumberForm, is_dash, unit_of

STRAY_SHARE = 0.02  # more words than this make a column one of labels, unless it is declared to be numbers
ERROR_CELL = re.compile(r"\s*(#[A-Z/0_]+[!?]|#N/A|#+|Err:\d+)\s*")
WORD = re.compile(r"\D*|[\s(\[]*[^\W\d]+[^\d\s-]*\d?[)\]\s]*")  # `m2` is one, and `<5` is not
SYMBOL = re.compile(r"[%\u2030]|[A-Z]{0,3}[$\xa2-\xa5\u0e3f\u20a0-\u20c0\uffe5\u5143\u5186]")
CURRENCY_WORDS = {code for code, _ in Currencies.currencies} | {"kr", "Kr", "zł", "Kč", "Ft", "Fr", "Rs", "Rp", "lei"}


class AmbiguousNumbersError(ValueError):
    """The numbers differ by whether the dot or the comma is their decimal mark, and nothing tells which it is."""


def _commonest(options: Iterable[str], default: str) -> str:
    return next((option for option, _ in Counter(options).most_common(1)), default)


def _is_unit(parts: re.Match[str]) -> bool:
    """A currency's letters must stand apart or beside cents: `CAD-1042` is a code."""
    unit = unit_of(parts[1] + parts[3])
    is_apart = re.search(r"\s", parts[0].strip()) or not parts[2].isdigit()
    return bool(SYMBOL.fullmatch(unit) or (is_apart and unit.rstrip(".") in CURRENCY_WORDS))


def _with_mark(values: pd.Series, cells: list[re.Match[str]], unit: str, decimal: str) -> NumberForm:
    """The spelling of the cells that are numbers if `decimal` is the decimal mark."""
    form = NumberForm(unit + "{}", "", decimal, "", 3, 1, [0], None, None)
    numbers = {parts: number for parts in cells if (number := form.read(parts[0])) is not None}
    frames = {parts: parts.expand(r"\1{}\3") for parts in numbers if unit in parts[0]}
    negative = _commonest((frame for parts, frame in frames.items() if numbers[parts] < 0), "")
    unsigned = re.sub(f"[{MINUS_SIGNS}()]", "", negative) or unit + "{}"
    positive = _commonest((frame for parts, frame in frames.items() if not numbers[parts].is_signed()), unsigned)
    wholes = [re.split(f"[eE{decimal}]", parts[2])[0] for parts in numbers]
    dashes = values[values.isin([cell for cell in values.unique() if isinstance(cell, str) and is_dash(cell, unit)])]
    dash = _commonest(dashes, "") or None
    # Accounts write zero as a dash. Elsewhere, or beside a written zero, a dash is a missing value.
    is_zero = (unit or "(" in negative) and all(numbers.values())
    return replace(
        form,
        positive=positive,
        negative=negative or "-" + positive.replace("+", ""),
        thousands=_commonest((mark for whole in wholes for mark in re.findall(r"\D", whole)), ""),
        group=2 if any(re.search(r"\D\d\d\D", whole) for whole in wholes) else 3,
        width=max((len(whole) for whole in wholes if whole.startswith("0")), default=1),
        decimals=sorted({max(0, -int(number.as_tuple().exponent)) for number in numbers.values()}) or [0],
        zero=dash if is_zero else None,
        null=dash if not is_zero and len(dashes) > values.isna().sum() else None,
    )


def _check_strays(values: pd.Series, form: NumberForm, is_declared: bool) -> None:
    strays = [cell for cell in map(str, form.strays(values)) if not ERROR_CELL.fullmatch(cell)]
    count = int(form.parse(values).count())
    if unread := [cell for cell in strays if not WORD.fullmatch(cell)]:
        raise ValueError(f"{unread[0]!r} is not a number in the form of the others")
    if strays and len(strays) > (count if is_declared else min(count // 4, max(1, STRAY_SHARE * count))):
        raise ValueError(f"{len(strays):,} of its values are words, such as {strays[0]!r}")
    if not is_declared and not count:
        raise ValueError("it holds no number")
    if not is_declared and form.width > 1:
        raise ValueError("its leading zeros mark codes")


def find_number_form(values: pd.Series, decimal: str | None, *, is_declared: bool = False) -> NumberForm:
    """Raises a ValueError with the cause if the column is not numbers. Error cells and a few words may be among them.

    `decimal` is the decimal mark, if it is known. `is_declared` says that the user calls the column numbers.
    """
    values = values.astype(object)
    text = [cell for cell in values.dropna().unique() if isinstance(cell, str)]
    cells = [parts for parts in map(PARTS.fullmatch, text) if parts]
    units = sorted({unit_of(parts[1] + parts[3]) for parts in cells if _is_unit(parts)})
    if len(units) > 1:
        raise ValueError(f"it mixes the units {units[0]!r} and {units[1]!r}")
    unit = "".join(units)
    bare = [parts[0] for parts in cells if not unit_of(parts[1] + parts[3]) and parts[2].strip("0.,")]
    if unit == "%" and bare:
        raise ValueError(f"{bare[0]!r} among percentages may be a share or a percentage")
    forms = [_with_mark(values, cells, unit, mark) for mark in decimal or ".,"]
    readings = [form.parse(values) for form in forms]
    counts = [reading.count() for reading in readings]
    form = forms[counts.index(max(counts))]
    _check_strays(values, form, is_declared)
    if len(set(counts)) < len(counts) and (differs := (readings[0] - readings[1]).abs() > 0).any():
        raise AmbiguousNumbersError(f"the mark in {values[differs].iloc[0]!r} may group thousands or start decimals")
    return form


def declared_number_form(values: pd.Series, mark: str | None) -> NumberForm | None:
    """The form of a column that the user calls numbers, or None if it has no text. `mark` only settles a doubt."""
    values = unboxed(values)
    if values.dtype.kind not in "OU" or not any(isinstance(cell, str) for cell in values.unique()):
        return None
    try:
        return find_number_form(values, None, is_declared=True)
    except AmbiguousNumbersError:
        if mark is None:
            raise
        return find_number_form(values, mark, is_declared=True)


def settled(frame: pd.DataFrame, entries: Mapping[str, Any], mark: str | None) -> pd.DataFrame:
    """With plain numbers in the numerical columns, for code that is not told the decimal `mark`."""
    frame = frame.copy(deep=False)
    for header in (each for each in frame if mark and entries.get(str(each), {}).get("sdtype") == "numerical"):
        if form := declared_number_form(frame[header], mark):
            frame[header] = form.parse(frame[header])
    return frame
