"""Type each column once, whatever it was read from. Amounts, dates and codes keep their spelling."""

from __future__ import annotations

import datetime
import re
import warnings
from collections.abc import Mapping
from typing import Any

import pandas as pd

from tabddpm_onnx.core.columns.numbers import NULL_WORDS

from ..schema.dataset import TableSchema
from ..table.numbers import find_number_form
from .headers import Header

# A leading zero marks a code, and a plus before many digits a phone number.
PLAIN = r"(?:-|\+?)(?:(?:0|[1-9]\d{0,17})(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|[-+]?(?i:inf|infinity)"
CODE = r"0\d+|\+\d{8,}|\d{19,}"
ERROR_CELL = r"#[A-Z/0_]+[!?]|#{3,}|Err:\d+"
ISO_MOMENT = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d(?::?\d\d)?)?)?"
ZONED = r":\d\d[.\d]*(?:Z|[-+][\d:]+)$"  # how such a moment ends if it has a zone
MANY_NUMBERS = 10  # different ones: fewer may be labels, as in 0, 1, 2, "3+"
STRAY_SHARE = 0.02
JUDGED_VALUES = 20_000
UNSET = {*NULL_WORDS, "\\n"} - {"na"}  # as dumps write a null key; NA is a country's code
SWAP_MARKS = str.maketrans(",.", ".,")


def _present(cells: pd.Series) -> pd.Series:
    return cells[~cells.str.lower().isin(NULL_WORDS) & ~cells.str.fullmatch(ERROR_CELL)]


def own_decimal_mark(cells: pd.Series) -> str | None:
    """The decimal mark that a column of numbers shows by itself. `1,234` shows none, unless `950` is beside it."""
    if not cells.str.contains(r"\d[.,]\d").any():
        return None
    distinct = _present(cells).drop_duplicates()[:JUDGED_VALUES]
    digits = (
        distinct.str.replace("[ \xa0\u202f'](\\d{3})", r"\1", regex=True)
        .str.extract(r"^(?:[A-Z]{3} )?[^\w.,]*([\d.,]*\d)[^\w.,]*(?: \w{1,3})?$")[0]
        .dropna()
    )
    if len(digits) < 0.9 * len(distinct):
        return None
    shown = []
    for mark, other in (".,", ",."):
        grouped = rf"[1-9]\d{{0,2}}(?:\{other}\d{{3}})"
        decimals = digits[digits.str.fullmatch(rf"(?:\d*|{grouped}+)\{mark}\d+")]
        is_decimal = (~decimals.str.fullmatch(rf"[1-9]\d{{0,2}}\{mark}\d{{3}}")).any()
        is_grouped = digits.str.fullmatch(grouped + "{2,}").any()
        if is_decimal or is_grouped:
            shown.append(mark)
    if not shown and digits.str.fullmatch(r"[1-9]\d{0,2},\d{3}").any():
        is_whole = digits.str.fullmatch(r"\d{3}").any() or distinct.str.contains("[$£]").any()
        return "." if is_whole else None
    return shown[0] if len(shown) == 1 else None


def _numbers(plain: pd.Series, index: pd.Index) -> pd.Series:
    is_whole = not plain.str.contains("[.eEfF]").any()
    numbers = plain.str.removeprefix("+").astype(object).astype("int64" if is_whole else "float64")
    return numbers.astype("Int64" if is_whole and len(numbers) < len(index) else numbers.dtype).reindex(index)


def _is_spelled(present: pd.Series, decimal: str | None) -> bool:
    """Whether the synthesizer would read what is not plain as numbers, and write them again in that way."""
    try:
        form = find_number_form(present.astype(object), decimal)
    except ValueError:
        return False
    return bool(form.unit or form.thousands or form.zero or form.null or form.negative != "-{}")


def _without_unit(present: pd.Series, decimal: str | None) -> pd.Series:
    """Many numbers that all have one unit, such as `12.5 kg`, are numbers. A currency stays."""
    parts = present.iloc[:1].str.extract(r"^[-+]?[\d.,]*\d( °?[A-Za-zµ][\w/]{0,7}|k?g|[kcm]?m|ml|lbs?|°[CF]?)$")[0]
    unit = parts.iloc[0]
    if pd.isna(unit) or present.nunique() <= 2 * MANY_NUMBERS or not present.str.endswith(unit).all():
        return present
    return present if _is_spelled(present, decimal) else present.str.removesuffix(unit)


def _warn_of_twins(present: pd.Series) -> None:
    distinct = present.drop_duplicates()
    twins = distinct[distinct.str.normalize("NFKC").str.casefold().duplicated(keep=False)]
    if len(twins) and 2 * len(distinct) <= len(present) + 4:  # rarer labels are made up, not learned
        warnings.warn(
            f"column {present.name!r} spells values in several ways, such as {twins.iloc[-1]!r}. "
            "Each spelling counts as a category.",
            stacklevel=2,
        )


def uneven_moments(cells: pd.Series) -> pd.Series | None:
    """ISO timestamps that leave out their zeros, as databases write them, fit no one format. They are parsed here."""
    present = cells[cells.fillna("") != ""]
    if present.empty or not re.fullmatch(ISO_MOMENT, present.iloc[0]) or present.str.len().nunique() == 1:
        return None
    zoned = present.str.contains(ZONED)
    if not present.str.fullmatch(ISO_MOMENT).all() or zoned.nunique() > 1:
        return None
    moments = pd.to_datetime(present.astype(object), format="ISO8601", utc=bool(zoned.all()), errors="coerce")
    return moments.reindex(cells.index) if moments.notna().all() else None


def warn_of_lost(column: str, kind: str, lost: list[str]) -> None:
    if lost:
        message = f"column {column!r} holds {kind}, so {len(lost):,} cell(s) such as {lost[0]!r} are read as empty."
        warnings.warn(message, stacklevel=2)


def without_words(dates: pd.Series) -> pd.Series:
    """Among dates, a cell with no digit, such as `TBD`, stands for no value."""
    if pd.api.types.infer_dtype(dates) != "string":
        return dates
    words = dates.dropna()[lambda text: ~text.str.contains(r"\d")]
    if len(words) in (0, dates.count()):  # the names of months are dates
        return dates
    warn_of_lost(str(dates.name), "dates", words[~words.str.strip().str.lower().isin(NULL_WORDS)].tolist())
    return dates.mask(dates.index.isin(words.index))


def _of_text(cells: pd.Series, decimal: str | None, sdtype: str | None) -> pd.Series:
    """`decimal` is None if the mark is in doubt. `sdtype` is the user's."""
    text = cells.astype(object).where(cells != "", None)  # type: ignore[call-overload]
    if sdtype in (None, "datetime") and (moments := uneven_moments(cells)) is not None:
        return moments
    present, may_be_numbers = _present(cells), sdtype in (None, "numerical")
    if present.empty or present.str.contains(r"\d").mean() < 0.5 or sdtype in ("datetime", "boolean"):
        _warn_of_twins(present)
        return text
    bare = _without_unit(present, decimal) if may_be_numbers else present
    dotted = bare.str.normalize("NFKC") if bare.str.contains("[\uff10-\uff19]").any() else bare
    # Swapped, so that a dot in a column of decimal commas is not read as a decimal mark.
    dotted = dotted.str.translate(SWAP_MARKS) if decimal == "," else dotted
    is_code = dotted.str.fullmatch(CODE)
    if (is_code.any() and sdtype != "numerical") or (decimal is None and dotted.str.contains(".", regex=False).any()):
        return text
    plain = dotted[dotted.str.fullmatch(PLAIN)]
    strays = present.drop(plain.index)
    numbers = _numbers(plain, cells.index)
    if not may_be_numbers:
        return numbers if strays.empty and numbers.nunique() == plain.nunique() else text
    is_few = len(strays) <= max(1, STRAY_SHARE * len(plain)) and (
        plain.nunique() > MANY_NUMBERS or (len(strays) == 1 and len(plain) >= 2 * MANY_NUMBERS)
    )
    if len(strays) and (not is_few or is_code.any() or _is_spelled(present, decimal)):
        return text
    warn_of_lost(str(cells.name), "numbers", [*strays, *cells[cells.str.fullmatch(ERROR_CELL)]])
    if bare is not present:
        warnings.warn(f"column {cells.name!r} is read without the unit in {present.iloc[0]!r}.", stacklevel=2)
    return numbers


def as_text(cell: Any) -> str:
    """A workbook holds every number as a float."""
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53
    return str(int(cell) if is_whole else cell).strip()


def _of_database(values: pd.Series) -> pd.Series:
    kind = pd.api.types.infer_dtype(values)
    if kind == "string" and (moments := uneven_moments(values)) is not None:  # SQLite has no type for them
        return moments
    if kind == "integer" and values.dropna().abs().max() < 2**63:
        return values.astype("Int64" if values.isna().any() else "int64")
    if kind in ("floating", "mixed-integer-float"):
        return values.astype(float)
    if kind == "datetime" and values.dropna().iloc[0].tzinfo:
        return pd.to_datetime(values, utc=True)
    return values.astype("datetime64[us]") if kind == "datetime" else values.infer_objects()


def _of_sheet(cells: pd.Series, text: pd.Series, sdtype: str | None) -> pd.Series | None:
    """None for a column of text."""
    if pd.api.types.infer_dtype(cells) == "boolean":
        return cells.infer_objects()
    is_date = cells.map(lambda cell: isinstance(cell, datetime.date))
    strays = text[cells.notna() & ~is_date]
    if is_date.any() and len(strays) <= (max(1, STRAY_SHARE * len(cells)) if sdtype in (None, "datetime") else 0):
        warn_of_lost(str(cells.name), "dates", strays.tolist())
        return cells.where(is_date, None).astype("datetime64[us]")  # type: ignore[call-overload]
    has_number = cells.map(lambda cell: isinstance(cell, int | float)).any()
    return _of_text(text, ".", sdtype) if has_number else None


def typed_table(
    rows: pd.DataFrame, table: TableSchema, sdtypes: Mapping[str, str], decimal: str | None
) -> tuple[pd.DataFrame, str | None]:
    """Also the decimal mark, as the user or the columns tell it. Frames and Parquet files keep their dtypes."""
    if table.format == "database":
        return pd.DataFrame({name: _of_database(cells) for name, cells in rows.items()}), decimal
    if table.format not in ("csv", "xlsx") or rows.empty:
        return rows, decimal
    is_sheet, text, typed = table.format == "xlsx", dict[str, pd.Series](), dict[str, Any]()
    sdtypes = {name: "id" for name in table.columns if Header(name).names_an_id} | dict(sdtypes)
    for name in table.columns:
        cells = rows[name].map(as_text, na_action="ignore") if is_sheet else rows[name]
        cells = cells.astype(pd.StringDtype("pyarrow")).fillna("")
        text[name] = cells.mask(cells.str.lower().isin(UNSET), "") if Header(name).names_an_id else cells
        typed[name] = _of_sheet(rows[name], text[name], sdtypes.get(name)) if is_sheet else None
    own = {name: own_decimal_mark(text[name]) for name in typed if typed[name] is None}
    marks = set(own.values()) - {None}
    shared = decimal or (next(iter(marks)) if len(marks) == 1 else None)
    # Semicolons come from countries where 1.234 is over a thousand.
    plain = shared or ("." if table.separator != ";" and not marks else None)
    typed |= {name: _of_text(text[name], own[name] or plain, sdtypes.get(name)) for name in own}
    return pd.DataFrame(typed), shared
