"""Describe the user's columns, so that rows can be given back in the same form."""

from __future__ import annotations

import base64
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.columns.column import NO_WORD, Column, Kind, cause_of, distinct_categories, loosely, without
from tabddpm_onnx.core.columns.dates import unboxed
from tabddpm_onnx.core.columns.markers import ORDINARY_YEARS
from tabddpm_onnx.core.drawing.pipeline import word_flag
from tabddpm_onnx.core.rules.expressions import decimals_of

from .crowd import Crowd
from .dates import describe_zone, find_date_form, for_files, narrowed
from .numbers import AmbiguousNumbersError, declared_number_form, holds_durations
from .ranges import NANOSECONDS, inner_ends, outer_bounds
from .words import check_strays, is_no_date, kept_words, texts_of

BOOLEAN_WORDS = [("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y"), ("0", "1")]
MOST_UNUSED = 10  # categories of a dtype that are steps of a scale; more are the labels of rows that were left out

# What becomes of labels that too few people have. Those that are "replaced" take common ones, if there are any.
RareLabels = Literal["kept", "replaced", "made up", "all made up"]


@dataclass(frozen=True)
class Declared:
    """What the user says of a column."""

    kind: Kind
    sdtype: str | None = None  # SDV's finer name for it, such as "ordinal" or "id"
    is_key: bool = False
    date_format: str | None = None
    decimal: str | None = None  # the mark, for numbers that read both ways
    rare_labels: RareLabels = "kept"
    is_rough: bool = False  # so few people have its numbers or dates that only their size is kept
    words: Sequence[str] = ()  # of a made-up column: its common values, which are learned
    stand_ins: Callable[..., list[Any]] | None = None  # in place of `stand_ins`, which knows only the shapes of labels


def describe_dtype(dtype: Any) -> dict[str, Any]:
    """The inverse of `dtype_from`."""
    description: dict[str, Any] = {"name": str(dtype)}
    if isinstance(dtype, pd.CategoricalDtype):
        description["categories"], description["ordered"] = dtype.categories.tolist(), dtype.ordered
        description["categories_dtype"] = describe_dtype(dtype.categories.dtype)
    elif isinstance(dtype, pd.StringDtype):
        description |= {"storage": getattr(dtype, "storage", None), "null": "NA" if dtype.na_value is pd.NA else "nan"}
    elif isinstance(dtype, pd.DatetimeTZDtype):
        description |= {"zone": describe_zone(dtype.tz, None), "unit": dtype.unit}
    elif isinstance(dtype, pd.ArrowDtype):
        description["arrow"] = str(dtype.pyarrow_dtype)
        try:
            pyarrow.type_for_alias(description["arrow"])
        except ValueError:
            description["schema"] = base64.b64encode(pyarrow.schema({"": dtype.pyarrow_dtype}).serialize()).decode()
    return description


def _refuse_nested(values: pd.Series, kind: Kind) -> None:
    if isinstance(values.dtype, pd.ArrowDtype):
        is_nested = pyarrow.types.is_nested(values.dtype.pyarrow_dtype)
    else:
        is_nested = kind != "generated" and values.dtype == object and not all(map(pd.api.types.is_hashable, values))
    if is_nested:
        raise ValueError("holds lists or other collections. Spread them over columns, or turn them into text.")


def _held(values: pd.Series) -> dict[str, Any]:
    """What a dtype does not say of its numbers: that they are ints, timedeltas, or Decimals with so many digits."""
    kind = pd.api.types.infer_dtype(present := unboxed(values).dropna())
    if values.dtype == object and holds_durations(present):
        return {"holds": "duration"}
    if kind == "decimal":
        exponents = (number.as_tuple().exponent for number in present if number.is_finite())
        return {"holds": kind, "scale": max(0, -min(exponents, default=0))}
    return {"holds": kind} if kind == "integer" and values.dtype == object else {}


def _booleans(values: pd.Series) -> list[Any] | None:
    if pd.api.types.infer_dtype(present := unboxed(values).dropna()) in ("boolean", "empty") or present.empty:
        return None
    spelled = {loosely(cell): cell for cell in reversed(present.value_counts().index.tolist())}  # the commonest wins
    for words in BOOLEAN_WORDS:
        if set(spelled) <= set(words):
            return [spelled.get(word, word) for word in words]
    raise ValueError(f"is not true and false: it holds {', '.join(map(repr, list(spelled.values())[:3]))}.")


def _form(values: pd.Series, declared: Declared) -> dict[str, Any]:
    _refuse_nested(values, declared.kind)
    try:
        if declared.kind == "date":
            dates = without(values, is_text := is_no_date(values))
            check_strays(values[is_text], dates.count(), "date")
            return {"dates": asdict(find_date_form(dates, declared.date_format))}
        if declared.kind == "number" and (form := declared_number_form(values, declared.decimal)):
            return {"numbers": asdict(form)}
    except (ValueError, TypeError, OverflowError) as error:
        remedy = "Check its `datetime_format` in the metadata" if declared.kind == "date" else "Check its sdtype"
        if isinstance(error, AmbiguousNumbersError):
            remedy = f"Convert it to numbers, or give {option('decimal')}"
        raise ValueError(f"cannot be read as {declared.kind}s: {cause_of(error)}. {remedy}.") from error
    return {"booleans": _booleans(values)} if (declared.kind, declared.sdtype) == ("category", "boolean") else {}


def is_stray(values: pd.Series, column: Column) -> pd.Series:
    """Which cells of numbers or dates hold neither."""
    if column.kind == "date":
        return is_no_date(values)
    if column.number_form:
        return values.isin(column.number_form.strays(values))
    texts = pd.Series(texts_of(values) if column.kind == "number" else [], dtype=object)
    words = texts[~np.isfinite(pd.to_numeric(texts, errors="coerce").astype(float))]
    return values.isin(words) if len(words) else pd.Series(False, values.index)


def find_forms(frame: pd.DataFrame, headers: list[Hashable], declared: Mapping[str, Declared]) -> dict[str, Column]:
    """Each column's dtype, and how it writes its values."""
    columns = {}
    for header, name in zip(headers, map(str, frame), strict=True):
        values, kind = frame[name], declared[name].kind
        header = header.item() if isinstance(header, np.generic) else header
        try:
            form = _form(values, declared[name])
        except ValueError as error:
            raise ValueError(f"Column {header!r} {error}") from error
        dtype = describe_dtype(values.dtype)
        column = Column(name, header, kind, dtype, False, declared[name].is_key, **form)
        is_text = is_stray(values, column)
        if kind == "generated" and "categories" in dtype:
            dtype["categories"] = []  # they are the real values, which generating is meant to hide
        elif kind in ("number", "date") and values.dtype.kind == "O":
            # Numbers and dates take new values, which a fixed list of categories could not hold.
            dtype = dtype.get("categories_dtype", dtype) | _held(values[~is_text])
        words = kept_words(values[is_text]) if is_text.any() else list(declared[name].words)
        columns[name] = replace(column, dtype=dtype, words=words or None)
    return columns


def to_plain(frame: pd.DataFrame, columns: Mapping[str, Column]) -> pd.DataFrame:
    """The frame as SDV's constraints and transformers get it: they mishandle other dtypes and indexes."""
    frame = frame.reset_index(drop=True)
    # Any stray text is a null here, though a condition may hold only the column's words.
    cells = {name: without(frame[name], is_stray(frame[name], columns[name])) for name in map(str, frame)}
    return pd.DataFrame({name: columns[name].to_plain(values) for name, values in cells.items()}, copy=False)


def to_words(frame: pd.DataFrame, plain: pd.DataFrame, columns: Mapping[str, Column]) -> pd.DataFrame:
    """A flag for each column that has words. It is null where the column has a value."""
    frame, worded = frame.reset_index(drop=True), {name: each for name, each in columns.items() if each.words}
    flags = {word_flag(name): each.words_of(frame[name], plain[name]) for name, each in worded.items()}
    return pd.DataFrame(flags, plain.index, dtype=object)


def with_words(column: Column, flags: pd.Series | None) -> Column:
    """With the words that these rows have, and `NO_WORD` if they have real nulls too."""
    words = [] if flags is None else flags.value_counts().index.tolist()
    return replace(column, words=words if set(words) - {NO_WORD} else None)


def _limits(column: Column, numbers: np.ndarray) -> list[int] | None:
    """Of the values that the column can hold, and so that a condition may ask for."""
    if column.date_form:
        first, end = (pd.Timestamp(year, 1, 1).value for year in (ORDINARY_YEARS.start, ORDINARY_YEARS.stop))
        return [min(first, int(numbers.min())), max(end - 10**9, int(numbers.max()))]
    if column.real_dtype.kind in "iu":
        whole = np.iinfo(getattr(column.real_dtype, "numpy_dtype", column.real_dtype))
        return [whole.min, whole.max]
    return None


def _with_range(column: Column, present: pd.Series, crowd: Crowd) -> Column:
    form = column.date_form and narrowed(column.date_form, present)
    is_ordinary = ~form.is_marker(present) if form and form.span else present.notna()
    numbers, theirs = (present.astype("int64") if form else present)[is_ordinary].to_numpy(), crowd[is_ordinary]
    if not np.isfinite(numbers).all():
        return column  # `check_contents` refuses it
    bounds = outer_bounds(numbers, NANOSECONDS if form else (), theirs)
    ends = list(inner_ends(numbers.astype(float), theirs))
    if numbers.min() < bounds[0] or bounds[1] < numbers.max():
        column = replace(column, min_count=crowd.min_count)
    if limits := _limits(column, numbers):
        bounds = [max(bounds[0], limits[0]), min(bounds[1], limits[1])]
    column = replace(column, bounds=bounds, ends=None if ends == list(map(float, bounds)) else ends)
    if form:
        return replace(column, dates=asdict(for_files(form, present, column.ends, crowd)))
    return replace(column, digits=decimals_of(numbers.astype(float)) if column.ends else None)


def with_contents(column: Column, plain: pd.Series, declared: Declared, crowd: Crowd) -> Column:
    """Add what conditions are checked against: nulls, bounds and categories."""
    column, present = replace(column, nullable=bool(plain.isna().any())), plain.dropna()
    if column.kind == "category":
        column = replace(column, categories=distinct_categories(plain))
        if declared.sdtype == "ordinal" and pd.api.types.infer_dtype(present) in ("integer", "floating"):
            column = replace(column, bounds=np.array([present.min(), present.max()]).tolist())
    elif column.kind != "generated" and len(present):
        column = _with_range(column, present, crowd[plain.notna()])
    if declared.rare_labels != "kept" and column.kind == "category" and "categories" in column.dtype:
        listed, seen = column.dtype["categories"], dict.fromkeys(column.booleans or column.categories or ())
        used = [each for each in listed if each in seen]
        if column.min_count or len(listed) - len(used) > MOST_UNUSED:
            new = [] if column.booleans else pd.Index(present.unique()).difference(used, sort=False).tolist()
            column = replace(column, dtype=column.dtype | {"categories": used + new})
    return column
