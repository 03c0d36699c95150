"""The type that a database would need for a column's values."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from ..schema.dataset import WHOLE, ColumnType
from ..table.dates import ISO_MOMENT, ZONED

INFERRED = {
    **{"integer": "bigint", "floating": "float", "mixed-integer-float": "float", "decimal": "decimal"},
    **{"boolean": "boolean", "date": "date", "time": "time", "bytes": "bytes"},
    **{"timedelta": "interval", "timedelta64": "interval"},
}


def _kind_of(present: pd.Series) -> str:
    inferred = pd.api.types.infer_dtype(present)
    if inferred.startswith("datetime"):
        return "instant" if present.iloc[0].tzinfo else "timestamp"
    if inferred == "string" and present.str.fullmatch(ISO_MOMENT).all():
        if pd.to_datetime(present, format="ISO8601", utc=True, errors="coerce").isna().any():
            return "text"
        is_zoned = present.str.contains(ZONED).any()
        return "date" if present.str.len().max() == len("2024-01-31") else "instant" if is_zoned else "timestamp"
    if inferred == "string" and present.str.lower().isin(["true", "false"]).all():
        return "boolean"
    return INFERRED.get(inferred, "text")


def type_of_values(values: pd.Series, declared: ColumnType) -> ColumnType:
    """For files, and for SQLite, which holds anything under any type: what is `declared` counts if the values agree."""
    present = values.dropna()
    if present.empty:
        return replace(declared, kind="bigint") if declared.kind in WHOLE else declared
    kind = _kind_of(present)
    if declared.kind == "text" and pd.api.types.infer_dtype(present) == "string":
        return declared if present.str.len().max() <= (declared.size or 0) else ColumnType("text")
    if declared.kind == "json" and kind == "text" and present.map(str).str.match(r"[\[{]").all():
        return declared
    if declared.kind == "boolean" and present.isin([0, 1]).all():
        return declared
    if declared.kind == "decimal" and declared.size and kind in ("bigint", "float"):
        numbers, scale = present.astype(float), declared.scale or 0
        if numbers.abs().max() < 10 ** (declared.size - scale) and numbers.round(scale).equals(numbers):
            return declared
    return ColumnType(kind)
