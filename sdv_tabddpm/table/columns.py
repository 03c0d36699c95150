"""Describe the user's columns, so that rows can be given back in the same form."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns import Column, Kind, distinct_categories

from .dates import describe_zone, find_date_form


@dataclass(frozen=True)
class Declared:
    """What the user says of a column."""

    kind: Kind
    sdtype: str | None = None  # SDV's finer name for it, such as "ordinal" or "id"
    is_key: bool = False
    date_format: str | None = None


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
    return description


def find_forms(frame: pd.DataFrame, headers: list[Hashable], declared: Mapping[str, Declared]) -> dict[str, Column]:
    """Each column's dtype and date form."""
    columns = {}
    for header, name in zip(headers, map(str, frame), strict=True):
        values, kind = frame[name], declared[name].kind
        dates = None
        if kind == "date":
            try:
                dates = asdict(find_date_form(values, declared[name].date_format))
            except (ValueError, TypeError, OverflowError) as error:
                cause = str(error).split(". You might want")[0].splitlines()[0]
                raise ValueError(
                    f"Column {header!r} cannot be read as dates: {cause}. Check its `datetime_format` in the metadata."
                ) from error
        dtype = describe_dtype(values.dtype)
        if kind == "generated" and "categories" in dtype:
            dtype["categories"] = []  # they are the real values, which generating is meant to hide
        header = header.item() if isinstance(header, np.generic) else header
        columns[name] = Column(name, header, kind, dtype, False, declared[name].is_key, dates=dates)
    return columns


def to_plain(frame: pd.DataFrame, columns: Mapping[str, Column]) -> pd.DataFrame:
    """The frame as SDV's constraints and transformers get it: they mishandle other dtypes and indexes."""
    frame = frame.reset_index(drop=True)
    return pd.DataFrame({name: columns[name].to_plain(frame[name]) for name in map(str, frame)}, copy=False)


def with_contents(column: Column, plain: pd.Series, sdtype: str | None, *, hide_unused: bool) -> Column:
    """Add what conditions are checked against: nulls, bounds and categories."""
    column, present = replace(column, nullable=bool(plain.isna().any())), plain.dropna()
    if column.kind == "category":
        column = replace(column, categories=distinct_categories(plain))
        if sdtype == "ordinal" and pd.api.types.infer_dtype(present) in ("integer", "floating"):
            column = replace(column, bounds=np.array([present.min(), present.max()]).tolist())
    elif column.kind != "generated" and len(present):
        numbers = present.astype("int64") if column.kind == "date" else present
        column = replace(column, bounds=numbers.agg(["min", "max"]).tolist())
    if "categories" in column.dtype and column.kind != "generated" and (hide_unused or column.kind != "category"):
        # Numbers and dates take new values, which a fixed list of categories could not hold.
        seen = set(column.categories or ())
        used = [each for each in column.dtype["categories"] if each in seen]
        is_category = column.kind == "category"
        column = replace(
            column, dtype=column.dtype | {"categories": used} if is_category else column.dtype["categories_dtype"]
        )
    return column
