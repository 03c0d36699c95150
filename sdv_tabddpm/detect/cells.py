"""Type each column once, whatever it was read from. Amounts, dates and codes keep their spelling."""

from __future__ import annotations

import datetime
import uuid
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from tabddpm_onnx.core.columns.markers import ORDINARY_YEARS
from tabddpm_onnx.core.columns.numbers import NULL_WORDS

from ..schema.dataset import TableSchema
from ..table.dates import guess_format
from ..table.numbers import holds_durations
from ..table.words import ERROR_CELL, texts_of
from .headers import Header

# A leading zero marks a code, and a plus before many digits a phone number.
PLAIN = r"(?:-|\+?)(?:(?:0|[1-9]\d{0,17})(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|[-+]?(?i:inf|infinity)"
CODE = r"0\d+|\+\d{8,}|\d{19,}"
JUDGED_VALUES = 20_000
UNSET = {*NULL_WORDS, "\\n"} - {"na"}  # as dumps write a null key; NA is a country's code
SPELLED = uuid.UUID, pd.Period  # these are learned as their text
SWAP_MARKS = str.maketrans(",.", ".,")


def _present(cells: pd.Series) -> pd.Series:
    return cells[~cells.str.lower().isin(NULL_WORDS) & ~cells.str.fullmatch(ERROR_CELL)]


def own_decimal_mark(cells: pd.Series) -> str | None:
    """The decimal mark that a column of numbers shows by itself. `1,234` shows none, unless `950` is beside it."""
    if not cells.str.contains(r"\d[.,]\d").any():
        return None
    distinct = cells[cells.str.contains(r"\d")].drop_duplicates()
    distinct = _present(distinct)[:JUDGED_VALUES]
    digits = (
        distinct.str.replace("[ \xa0\u202f'](\\d{3})", r"\1", regex=True)
        .str.extract(r"^(?:[A-Z]{3} )?[^\w.,]*([\d.,]*\d)[^\w.,]*(?:[^\W\d][\w/]{0,11})?$")[0]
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


def _warn_of_twins(present: pd.Series) -> None:
    distinct = present.drop_duplicates()
    twins = distinct[distinct.str.normalize("NFKC").str.casefold().duplicated(keep=False)]
    if len(twins) and 2 * len(distinct) <= len(present) + 4:  # rarer labels are made up, not learned
        warnings.warn(
            f"column {present.name!r} spells values in several ways, such as {twins.iloc[-1]!r}. "
            "Each spelling counts as a category.",
            stacklevel=2,
        )


def _of_text(cells: pd.Series, decimal: str | None, sdtype: str | None) -> pd.Series:
    """`decimal` is None if the mark is in doubt. `sdtype` is the user's."""
    text = cells.astype(object).where(cells != "", None)  # type: ignore[call-overload]
    present, may_be_numbers = _present(cells), sdtype in (None, "numerical")
    if present.empty or present.str.contains(r"\d").mean() < 0.5 or sdtype in ("datetime", "boolean"):
        _warn_of_twins(present)
        return text
    dotted = present.str.normalize("NFKC") if present.str.contains("[\uff10-\uff19]").any() else present
    # Swapped, so that a dot in a column of decimal commas is not read as a decimal mark.
    dotted = dotted.str.translate(SWAP_MARKS) if decimal == "," else dotted
    is_code = dotted.str.fullmatch(CODE)
    if (is_code.any() and sdtype != "numerical") or (decimal is None and dotted.str.contains(".", regex=False).any()):
        return text
    if not dotted.str.fullmatch(PLAIN).all():
        return text
    numbers = _numbers(dotted, cells.index)
    if not may_be_numbers:
        return numbers if numbers.nunique() == dotted.nunique() else text
    if len(errors := cells[cells.str.fullmatch(ERROR_CELL) & (cells != "#N/A")]):
        message = f"holds numbers, so {len(errors):,} cell(s) such as {errors.iloc[0]!r} are read as empty."
        warnings.warn(f"column {cells.name!r} {message}", stacklevel=2)
    return numbers


def as_text(cell: Any) -> str:
    """A workbook holds every number as a float."""
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53
    return str(int(cell) if is_whole else cell).strip()


def _of_frame(rows: pd.DataFrame) -> pd.DataFrame:
    spelled = [str(name) for name, cells in rows.items() if isinstance(next(iter(cells.dropna()), None), SPELLED)]
    return rows.assign(**{name: rows[name].astype(object).map(str, "ignore") for name in spelled})


def _of_database(values: pd.Series) -> pd.Series:
    kind = pd.api.types.infer_dtype(values)
    if kind == "integer" and values.dropna().abs().max() < 2**63:
        return values.astype("Int64" if values.isna().any() else "int64")
    if kind in ("floating", "mixed-integer-float"):
        return values.astype(float)
    if kind == "datetime" and values.dropna().iloc[0].tzinfo:
        # A marker such as 9999-12-31 may lie beyond what can be moved to UTC.
        is_far = not values.dropna().map(lambda moment: moment.year).isin(ORDINARY_YEARS).all()
        return values if is_far else pd.to_datetime(values, utc=True)
    return values.astype("datetime64[us]") if kind == "datetime" else values.infer_objects()


def _with_typed_dates(cells: pd.Series, text: pd.Series) -> pd.Series:
    """Dates that were typed as text join the sheet's own, if they can be read in only one way."""
    typed = text[cells.map(lambda cell: isinstance(cell, str)) & text.str.match(r"\d.*[1-9]")].astype(object)
    with suppress(ValueError):
        cells = cells.mask(cells.index.isin(typed.index), pd.to_datetime(typed, format=guess_format(typed)))
    return cells


def _of_sheet(cells: pd.Series, text: pd.Series, sdtype: str | None) -> pd.Series | None:
    """None for a column of text. Dates, durations and numbers keep their types beside words."""
    if pd.api.types.infer_dtype(cells) == "boolean":
        return cells.infer_objects()
    cells = cells.where(cells.index.isin(_present(text).index), None)  # type: ignore[call-overload]
    is_text = cells.map(lambda cell: isinstance(cell, str)).astype(bool)
    own = cells[~is_text].dropna()
    if len(own) and own.map(lambda cell: isinstance(cell, datetime.date)).all():
        if sdtype not in (None, "datetime") and is_text.any():
            return None
        cells = _with_typed_dates(cells, text)
        return cells if texts_of(cells) else cells.astype("datetime64[us]")
    if holds_durations(own) and sdtype in (None, "numerical"):
        return cells
    if not own.map(lambda cell: isinstance(cell, int | float)).any():
        return None
    if sdtype in (None, "numerical") and is_text.any() and not text[is_text].str.contains(r"\d").any():
        numbers = _of_text(text.mask(is_text, ""), ".", sdtype)
        return numbers.astype(object).where(numbers.notna(), cells)
    return _of_text(text, ".", sdtype)


def null_word(cells: pd.Series, typed: pd.Series) -> str:
    """The commonest spelling of the nulls in a text file's column."""
    words = cells[typed.isna()].fillna("").astype(str)
    return str(next(iter(words[words.str.lower().isin(NULL_WORDS)].mode()), ""))


def number_spelling(cells: pd.Series, typed: pd.Series) -> tuple[str, int] | None:
    """Of a text file's column of fractions: the decimal mark, and the fewest decimals that many cells have."""
    if typed.dtype.kind != "f" or not typed.count():
        return None
    parts = cells[typed.notna()][:JUDGED_VALUES].astype(str).str.extract(r"([.,])(\d*)$")
    return next(iter(parts[0].mode()), "."), int(
        parts[1].map(len, "ignore").astype(float).fillna(0).quantile(0.05, "lower")
    )


def typed_table(
    rows: pd.DataFrame, table: TableSchema, sdtypes: Mapping[str, str], decimal: str | None
) -> tuple[pd.DataFrame, str | None]:
    """Also the decimal mark, as the user or the columns tell it. Frames and Parquet files keep their dtypes."""
    if table.format == "database":
        return pd.DataFrame({name: _of_database(cells) for name, cells in rows.items()}), decimal
    if table.format not in ("csv", "xlsx") or rows.empty:
        return _of_frame(rows), decimal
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
