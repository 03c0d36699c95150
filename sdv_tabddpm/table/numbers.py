"""Find the form in which a column of text holds its numbers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import time, timedelta
from typing import Any

import pandas as pd
from faker.providers.currency import Provider as Currencies

from tabddpm_onnx.core.columns.dates import unboxed
from tabddpm_onnx.core.columns.durations import DURATION, DurationForm
from tabddpm_onnx.core.columns.numbers import MINUS_SIGNS, NumberForm, Spelling, is_dash, parts_of, unit_of

from .words import STRAY_SHARE, check_strays, is_blank, texts_of

# After a number. Few may touch it, since `12A` is a seat and `1.2M` a million.
MEASURE = re.compile(
    r"\s\xb0?[^\W\d][\w/.]{0,11}(?: [a-z]{1,6})?|\s?\xb0[CF]?|[mk]?g|[kcm]?m[23\xb2\xb3]?|m?[ls]|lbs?|oz|ft|h|hrs?|min"
    r"|[kKMGT]B|[kMG]?Hz|k?Wh?|mph|km/h|px"
)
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


def holds_durations(present: pd.Series) -> bool:
    """A workbook's durations of under a day are times."""
    kinds = set(map(type, present)) if present.dtype == object else set()
    is_timed = all(issubclass(kind, timedelta | time) for kind in kinds)
    return present.dtype.kind == "m" or (is_timed and bool(kinds - {time}))


def _measure(cells: list[re.Match[str]]) -> str:
    """The unit that most of these have, such as `kg`."""
    suffix = _commonest((parts[3].rstrip() for parts in cells), "")
    having = [parts for parts in cells if parts[3].rstrip() == suffix and not unit_of(parts[1])]
    return unit_of(suffix) if MEASURE.fullmatch(suffix) and 2 * len(having) > len(cells) else ""


def _duration_form(texts: list[str]) -> DurationForm | None:
    found = [parts for parts in map(DURATION.fullmatch, map(str.strip, texts)) if parts]
    clocks = [parts for parts in found if parts["first"]]
    if not clocks or 2 * len(found) <= sum(parts_of(text) is not None for text in texts):
        return None
    decimals = sorted({len(parts["fraction"] or "") for parts in clocks})
    units = [3600, 60, 1] if any(parts["third"] for parts in clocks) else [60, 1] if decimals[-1] else [3600, 60]
    joints = {min(int(parts["days"]), 2): parts["joint"] for parts in clocks if parts["days"]}
    many = joints.get(2) or _commonest(joints.values(), "").replace("days", "day").replace("day", "days")
    one = joints.get(1) or joints.get(0) or many.replace("days", "day")
    width = min(2, *(len(parts["first"]) for parts in clocks))
    return DurationForm(decimals, units, width, [joints.get(0), one, many] if joints else None)


def _with_mark(values: pd.Series, cells: list[re.Match[str]], unit: str, decimal: str) -> NumberForm:
    """The spelling of the cells that are numbers if `decimal` is the decimal mark."""
    form = NumberForm([0], unit + "{}", "", decimal, "", 3, 1, None, None)
    numbers = {parts: number for parts in cells if (number := form.read(parts[0])) is not None}
    frames = {parts: parts[1] + "{}" + parts[3] for parts in numbers if unit in unit_of(parts[0])}
    negative = _commonest((frame for parts, frame in frames.items() if numbers[parts] < 0), "")
    unsigned = re.sub(f"[{MINUS_SIGNS}()]", "", negative) or unit + "{}"
    positive = _commonest((frame for parts, frame in frames.items() if not numbers[parts].is_signed()), unsigned)
    wholes = [re.split(f"[eE{decimal}]", parts[2])[0] for parts in numbers]
    dashes = values[values.isin([cell for cell in values.unique() if isinstance(cell, str) and is_dash(cell, unit)])]
    dash = _commonest(dashes, "") or None
    # Accounts write zero as a dash. Elsewhere, or beside a written zero, a dash is a missing value.
    is_zero = (unit or "(" in negative) and all(numbers.values())
    singular = positive.replace("{}", "1").removesuffix("s")
    return replace(
        form,
        one=singular if unit.endswith("s") and any(parts[0] == singular for parts in cells) else None,
        positive=positive,
        negative=negative or "-" + positive.replace("+", ""),
        thousands=_commonest((mark for whole in wholes for mark in re.findall(r"\D", whole)), ""),
        group=2 if any(re.search(r"\D\d\d\D", whole) for whole in wholes) else 3,
        width=max((len(whole) for whole in wholes if whole.startswith("0")), default=1),
        decimals=sorted({max(0, -int(number.as_tuple().exponent)) for number in numbers.values()}) or [0],
        zero=dash if is_zero else None,
        null=dash if not is_zero and len(dashes) > values.isna().sum() else None,
    )


def _check(values: pd.Series, form: Spelling, is_declared: bool) -> None:
    strays, count = form.strays(values), int(form.parse(values).count())
    check_strays(strays, count, "number", allows_slips=is_declared)
    if is_declared:
        return
    words = [cell for cell in map(str, strays) if not is_blank(cell)]
    if len(words) > min(count // 4, max(1, STRAY_SHARE * count)) or any(re.match(r"\W*\d", cell) for cell in words):
        raise ValueError(f"{len(words):,} of its values are words, such as {words[0]!r}")
    if not count:
        raise ValueError("it holds no number")
    if getattr(form, "width", 1) > 1:
        raise ValueError("its leading zeros mark codes")


def find_number_form(values: pd.Series, decimal: str | None, *, is_declared: bool = False) -> Spelling:
    """Raises a ValueError with the cause if the column is not numbers. Error cells and words may be among them.

    `decimal` is the decimal mark, if it is known. Unless the column `is_declared` to be numbers, whatever may be
    labels is refused: durations, measures such as `16 GB`, and more than a few words.
    """
    values = values.astype(object)
    text = texts_of(values)
    if is_declared and (duration := _duration_form(text)):
        _check(values, duration, is_declared)
        return duration
    cells = [parts for parts in map(parts_of, text) if parts]
    units = sorted({unit_of(parts[1] + parts[3]) for parts in cells if _is_unit(parts)})
    if len(units) > 1:
        raise ValueError(f"it mixes the units {units[0]!r} and {units[1]!r}")
    unit = "".join(units) or (_measure(cells) if is_declared else "")
    bare = [parts[0] for parts in cells if not unit_of(parts[1] + parts[3]) and parts[2].strip("0.,")]
    if unit == "%" and bare:
        raise ValueError(f"{bare[0]!r} among percentages may be a share or a percentage")
    could_be_comma = any("," in parts[2] or re.search(r"\.\d{3}(?!\d)", parts[2]) for parts in cells)
    marks = decimal or (".," if could_be_comma else ".")
    forms = [_with_mark(values, cells, unit, mark) for mark in marks]
    readings = [form.parse(values) for form in forms]
    counts = [reading.count() for reading in readings]
    form = forms[counts.index(max(counts))]
    _check(values, form, is_declared)
    if len(set(counts)) < len(counts) and (differs := (readings[0] - readings[1]).abs() > 0).any():
        raise AmbiguousNumbersError(f"the mark in {values[differs].iloc[0]!r} may group thousands or start decimals")
    return form


def declared_number_form(values: pd.Series, mark: str | None) -> Spelling | None:
    """Of a column that the user calls numbers, or None if none of them is text. `mark` only settles a doubt."""
    values = unboxed(values)
    if not (text := texts_of(values)):
        return None
    is_text = values.isin(text)
    if (count := int(values[~is_text].count())) and not any(re.match(r"[^\w<>]*\d", cell) for cell in text):
        check_strays(values[is_text], count, "number")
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
        if form := declared_number_form(cells := frame[header], mark):
            numbers, strays = form.parse(cells), form.strays(cells)
            frame[header] = numbers.astype(object).mask(cells.isin(strays), cells) if len(strays) else numbers
    return frame
