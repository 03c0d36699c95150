"""A column's type in words that every database shares, and its cells on the way out of one and into another."""

from __future__ import annotations

import datetime
import decimal
import json
import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from ..schema.dataset import ColumnType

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
MAX_DIGITS = 38  # of a decimal in DuckDB


def declared_type(declared: str) -> ColumnType:
    kind = next((kind for kind, pattern in KINDS.items() if re.match(pattern, declared.upper(), re.DOTALL)), "other")
    sizes = re.search(r"\((\d+)(?:, *(\d+))?\)", declared)
    if not sizes or kind not in ("text", "decimal"):
        return ColumnType(kind)
    return ColumnType(kind, int(sizes[1]), int(sizes[2] or 0) if kind == "decimal" else None)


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


def read_cell(cell: Any, type: ColumnType, engine: str) -> Any:
    """Types that no synthesizer learns, such as UUIDs, times and JSON, become text. No other cell plays a part."""
    if type.kind == "interval" and isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    if isinstance(cell, dict | list) or (cell is not None and (type.kind, engine) == ("json", "postgresql")):
        return json.dumps(cell, default=str)
    if cell is None or isinstance(cell, str | int | float | decimal.Decimal | datetime.date):
        return cell
    return cell.hex() if isinstance(cell, bytes | memoryview) else str(cell)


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
