"""Describe the user's columns, so that rows can be given back in the same form."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx._columns import Column, distinct_labels

from .dates import describe_zone, find_date_form

KINDS = {"numerical": "number", "datetime": "date", "categorical": "label", "boolean": "label", "ordinal": "label"}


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


def _kind(entry: Mapping[str, Any], is_key: bool) -> Any:
    """What SDV does with the column by default: model it, or generate it."""
    sdtype = entry["sdtype"]
    if is_key or entry.get("regex_format") or sdtype == "unknown":
        return "generated"
    return KINDS.get(sdtype, "label" if sdtype == "id" or not entry.get("pii", True) else "generated")


def find_forms(frame: pd.DataFrame, labels: list[Hashable], table: Any, chosen: Mapping[Any, Any]) -> dict[str, Column]:
    """Each column's kind, dtype and date form. `chosen` are the transformers that the user set."""
    columns, keys = {}, {table.primary_key, *table.alternate_keys}
    for label, (name, values) in zip(labels, frame.items(), strict=True):
        entry, transformer = table.columns[name], chosen.get(name)
        kind = _kind(entry, name in keys)
        if name in chosen and (kind == "generated") != bool(transformer and transformer.is_generator()):
            kind = KINDS.get(entry["sdtype"], "label") if kind == "generated" else "generated"
        dates = None
        if kind == "date":
            format = entry.get("datetime_format") or getattr(transformer, "datetime_format", None)
            try:
                dates = asdict(find_date_form(values, format))
            except (ValueError, TypeError, OverflowError) as error:
                cause = str(error).split(". You might want")[0].splitlines()[0]
                raise ValueError(
                    f"Column {label!r} cannot be read as dates: {cause}. Check its `datetime_format` in the metadata."
                ) from error
        dtype = describe_dtype(values.dtype)
        if kind == "generated" and "categories" in dtype:
            dtype["categories"] = []  # they are the real values, which generating is meant to hide
        label = label.item() if isinstance(label, np.generic) else label
        columns[str(name)] = Column(str(name), label, kind, dtype, False, name in keys, dates=dates)
    return columns


def to_plain(frame: pd.DataFrame, columns: Mapping[str, Column]) -> pd.DataFrame:
    """The frame as SDV's constraints and transformers get it: they mishandle other dtypes and indexes."""
    frame = frame.reset_index(drop=True)
    return pd.DataFrame({name: columns[name].to_plain(frame[name]) for name in map(str, frame)}, copy=False)


def with_contents(column: Column, plain: pd.Series, sdtype: str, *, hide_unused: bool) -> Column:
    """Add what conditions are checked against: nulls, bounds and categories."""
    column, present = replace(column, nullable=bool(plain.isna().any())), plain.dropna()
    if column.kind == "label":
        column = replace(column, labels=distinct_labels(plain))
        if sdtype == "ordinal" and pd.api.types.infer_dtype(present) in ("integer", "floating"):
            column = replace(column, bounds=np.array([present.min(), present.max()]).tolist())
    elif column.kind != "generated" and len(present):
        numbers = present.astype("int64") if column.kind == "date" else present
        column = replace(column, bounds=numbers.agg(["min", "max"]).tolist())
    if "categories" in column.dtype and column.kind != "generated" and (hide_unused or column.kind != "label"):
        # Numbers and dates take new values, which a fixed list of categories could not hold.
        seen = set(column.labels or ())
        used = [label for label in column.dtype["categories"] if label in seen]
        is_label = column.kind == "label"
        column = replace(
            column, dtype=column.dtype | {"categories": used} if is_label else column.dtype["categories_dtype"]
        )
    return column
