"""A column's type in words that every database shares, and its cells on the way out of one and into another."""

from __future__ import annotations

import datetime
import decimal
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from .cells import ISO_MOMENT, ZONED
from .databases import learnable_column

# The first that matches a declared type names its kind.
KINDS = {
    "nested": r".*\]$|(STRUCT|MAP)\(",
    "enum": r"ENUM\b",
    "smallint": r"U?TINYINT|SMALLINT|INT2",
    "integer": r"INTEGER|INT4?\b|MEDIUMINT|USMALLINT",
    "bigint": r"BIGINT|INT8\b|UINTEGER",
    "decimal": r"NUMERIC|DECIMAL|U?HUGEINT|UBIGINT",
    "float": r"DOUBLE|FLOAT|REAL",
    "boolean": r"BOOL",
    "instant": r"TIMESTAMP(TZ|.* WITH TIME ZONE)",
    "timestamp": r"TIMESTAMP|DATETIME",
    "date": r"DATE$",
    "time": r"TIME(\(\d\))?( WITHOUT TIME ZONE)?$",
    "interval": r"INTERVAL",
    "uuid": r"UUID",
    "json": r"JSON",
    "bytes": r".*BLOB|BYTEA|(VAR)?BINARY",
    "text": r".*(CHAR|TEXT|CLOB)|STRING|MONEY",
}
WHOLE = ("smallint", "integer", "bigint")
INFERRED = {
    **{"integer": "bigint", "floating": "float", "mixed-integer-float": "float", "decimal": "decimal"},
    **{"boolean": "boolean", "date": "date", "time": "time", "bytes": "bytes"},
}
MAX_DIGITS = 38  # of a decimal in DuckDB


@dataclass(frozen=True)
class ColumnType:
    kind: str = "other"
    size: int | None = None  # characters, or digits
    scale: int | None = None


def declared_type(declared: str) -> ColumnType:
    kind = next((kind for kind, pattern in KINDS.items() if re.match(pattern, declared.upper(), re.DOTALL)), "other")
    sizes = re.search(r"\((\d+)(?:, *(\d+))?\)", declared)
    if not sizes or kind not in ("text", "decimal"):
        return ColumnType(kind)
    return ColumnType(kind, int(sizes[1]), int(sizes[2] or 0) if kind == "decimal" else None)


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


def portable(type: ColumnType, values: pd.Series) -> Any:
    """SQLAlchemy's type. What only one engine knows becomes text."""
    import sqlalchemy as sql

    if type.kind == "decimal":
        places = (-decimal.Decimal(str(value)).as_tuple().exponent for value in values.dropna())  # type: ignore[operator]
        scale = type.scale if type.size else min(max(0, max(places, default=0)), MAX_DIGITS // 2)
        return sql.Numeric(min(type.size or MAX_DIGITS, MAX_DIGITS), scale)
    types = {
        **{"smallint": sql.SmallInteger(), "integer": sql.Integer(), "float": sql.Double(), "boolean": sql.Boolean()},
        "bigint": sql.BigInteger().with_variant(sql.Integer(), "sqlite"),
        **{"date": sql.Date(), "time": sql.Time(), "timestamp": sql.DateTime(), "instant": sql.DateTime(timezone=True)},
        "interval": sql.Interval().with_variant(sql.Double(), "sqlite"),
        "uuid": sql.Uuid().with_variant(sql.Text(), "sqlite"),
        **dict.fromkeys(["json", "nested"], sql.JSON().with_variant(sql.Text(), "sqlite")),
        "bytes": sql.LargeBinary(),
    }
    return types.get(type.kind, sql.String(type.size) if type.size else sql.Text())


def read_cells(cells: list[Any], type: ColumnType, engine: str) -> pd.Series:
    if type.kind == "interval":
        cells = [cell.total_seconds() if isinstance(cell, datetime.timedelta) else cell for cell in cells]
    elif type.kind == "json" and engine == "postgresql":  # whose driver parses it
        cells = [None if cell is None else json.dumps(cell) for cell in cells]
    return learnable_column(cells)


def _parsed(text: str, otherwise: Any) -> Any:
    """Made-up text stands where the real values were each a row's own."""
    try:
        return json.loads(text)
    except ValueError:
        return otherwise


def _bytes(cell: Any) -> bytes:
    return bytes.fromhex(cell) if re.fullmatch("(?:[0-9a-f]{2})*", str(cell)) else str(cell).encode()


def _for_sqlite(cell: Any) -> Any:
    if isinstance(cell, decimal.Decimal):
        return int(cell) if cell == int(cell) and abs(cell) < 2**63 else float(cell)
    return str(cell) if isinstance(cell, datetime.date | datetime.time) else cell


def written_cells(values: pd.Series, type: ColumnType, engine: str, *, is_native: bool) -> list[Any]:
    """Python's own values, which any driver takes. A native column has its source's very type."""
    converters: dict[str, Callable[[Any], Any]] = {
        "bytes": _bytes,
        "json": lambda cell: json.dumps(_parsed(cell, cell), ensure_ascii=False),
        "nested": lambda cell: _parsed(cell, []) if is_native else json.dumps(_parsed(cell, [])),
        "boolean": lambda cell: cell if is_native else str(cell).lower() in ("true", "1", "1.0"),
    }
    if engine != "sqlite":
        converters |= {"interval": lambda cell: datetime.timedelta(seconds=cell), "text": str, "other": str}
    convert = converters.get(type.kind, _for_sqlite if engine == "sqlite" else lambda cell: cell)
    cells = (cell.to_pydatetime(warn=False) if isinstance(cell, pd.Timestamp) else cell for cell in values.tolist())
    return [None if is_null else convert(cell) for cell, is_null in zip(cells, values.isna(), strict=True)]
