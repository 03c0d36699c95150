"""A column's type in words that every database shares, and its cells on the way out of one and into another."""

from __future__ import annotations

import datetime
import decimal
import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from ..schema.dataset import ColumnType

# The first that matches a declared type names its kind.
KINDS = {
    "documents": r"JSONB?\[\]$",
    "nested": r".*\]$|(STRUCT|MAP)\(",
    "enum": r"ENUM\b|SET\(",
    "smallint": r"U?TINYINT|SMALLINT(?!.*UNSIGNED)|INT2|YEAR",
    "integer": r"(INTEGER|INT4?\b)(?!.*UNSIGNED)|MEDIUMINT|U?SMALLINT",
    "bigint": r"BIGINT|INT8?\b|U?INTEGER",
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
# Its TIME runs from -838 to 838 hours, and its TIMESTAMP has no zone. A shape comes as bytes, but takes none made up.
MYSQL_KINDS = {
    "boolean": r"BIT\(1\)",
    "bigint": "BIT",
    "interval": r"TIME\b",
    "shape": "(MULTI)?(POINT|LINE|POLY)|GEOM",
}
MYSQL_TIME = 838 * 3600
MOMENTS, JSON = ("date", "timestamp", "instant"), ("json", "nested", "documents")
MAX_DIGITS = {"mysql": 65, "postgresql": 1000}  # of a decimal, and 38 elsewhere
ZERO_DATE = "0000-00-00"  # MySQL's word for none
ENDS = {"infinity": "9999-12-31 23:59:59", "-infinity": "0001-01-01 00:00:00"}


def declared_type(declared: str, engine: str | None = None) -> ColumnType:
    kinds = [*(MYSQL_KINDS.items() if engine == "mysql" else ()), *KINDS.items()]
    kind = next((kind for kind, pattern in kinds if re.match(pattern, declared.upper(), re.DOTALL)), "other")
    sizes = re.search(r"\((\d+)(?:, *(\d+))?\)", declared)
    if not sizes or kind not in ("text", "decimal"):
        return ColumnType(kind)
    return ColumnType(kind, int(sizes[1]), int(sizes[2] or 0) if kind == "decimal" else None)


def _seconds(cell: Any) -> float:
    return cell.total_seconds() if isinstance(cell, datetime.timedelta) else float(cell)


def fitting(type: ColumnType, values: pd.Series, engine: str) -> ColumnType:
    """The nearest type in which another engine can hold such `values`."""
    most = MAX_DIGITS.get(engine, 38)
    if type.kind == "decimal" and not (0 < (type.size or 0) <= most and (engine != "mysql" or (type.scale or 0) <= 30)):
        places = (-decimal.Decimal(str(value)).as_tuple().exponent for value in values.dropna())  # type: ignore[operator]
        scale = max(0, max(places, default=0), type.scale or 0)
        return replace(type, size=min(most, 65), scale=min(scale, 30 if most > 38 else most // 2))
    if type.kind == "interval" and engine == "mysql" and any(abs(_seconds(x)) > MYSQL_TIME for x in values.dropna()):
        return ColumnType("float")
    return ColumnType("float") if (type.kind, engine) == ("interval", "sqlite") else type


def _in_mysql(type: ColumnType, key_length: int | None) -> Any:
    """SQLAlchemy's own choices there drop fractions of a second, end at 64 KB, and take `a` for `A` in a key."""
    from sqlalchemy.dialects import mysql

    longest, text = 2**32 - 1, mysql.LONGTEXT()
    text.length = longest
    if key_length:
        text = mysql.VARCHAR(min(type.size or key_length, key_length), collation="utf8mb4_bin")  # type: ignore[assignment]
    elif 0 < (type.size or 0) <= 255:  # a row has room for few longer ones
        text = mysql.VARCHAR(type.size)  # type: ignore[assignment]
    return {
        **dict.fromkeys(["timestamp", "instant"], mysql.DATETIME(fsp=6)),
        **dict.fromkeys(["time", "interval"], mysql.TIME(fsp=6)),
        **dict.fromkeys(["text", "enum", "other", "shape", "any"], text),
        "uuid": mysql.CHAR(36),
        "bytes": mysql.VARBINARY(key_length) if key_length else mysql.LONGBLOB(longest),
    }.get(type.kind)


def portable(type: ColumnType, engine: str, key_length: int | None) -> Any:
    """SQLAlchemy's type. What only one engine knows becomes text."""
    import sqlalchemy as sql

    if engine == "mysql" and (own := _in_mysql(type, key_length)) is not None:
        return own
    types = {
        **{"smallint": sql.SmallInteger(), "integer": sql.Integer(), "float": sql.Double(), "boolean": sql.Boolean()},
        "bigint": sql.BigInteger().with_variant(sql.Integer(), "sqlite"),
        "decimal": sql.Numeric(type.size, type.scale),
        **{"date": sql.Date(), "time": sql.Time(), "timestamp": sql.DateTime(), "instant": sql.DateTime(timezone=True)},
        "interval": sql.Interval(),
        "uuid": sql.Uuid().with_variant(sql.Text(), "sqlite"),
        **dict.fromkeys(JSON, sql.JSON().with_variant(sql.Text(), "sqlite")),
        "bytes": sql.LargeBinary(),
    }
    return types.get(type.kind, sql.String(type.size) if type.size else sql.Text())


def selected(column: str, type: ColumnType, engine: str) -> str:
    """The SQL for a quoted `column`, where its driver would fail on a value or lose one."""
    if engine == "postgresql" and type.kind in JSON:  # JSON's null is not SQL's
        return f"to_json({column})::text"
    if engine not in ("postgresql", "duckdb") or type.kind not in MOMENTS:
        return column
    moment = f"({column} AT TIME ZONE 'UTC')" if type.kind == "instant" else column
    last, first = (f"'{end[:10] if type.kind == 'date' else end}'" for end in ENDS.values())
    return f"CASE WHEN {moment} > {last} THEN {last} WHEN {moment} < {first} THEN {first} ELSE {moment} END"


def _mysql_moment(text: str, kind: str) -> datetime.date | None:
    """Its driver gives text for a date with a zero in it. An unknown day or month is the first."""
    try:
        moment = datetime.datetime.fromisoformat(text.replace("-00", "-01")[:19])
    except ValueError:
        return None
    return moment.date() if kind == "date" else moment


def _clock(span: datetime.timedelta) -> str:
    hours, rest = divmod(abs(span), datetime.timedelta(hours=1))
    return f"{'-' * (span.days < 0)}{hours:02}{str(rest)[1:]}"


def read_cell(cell: Any, type: ColumnType, engine: str) -> Any:
    """Types that no synthesizer learns, such as UUIDs, times and JSON, become text. No other cell plays a part."""
    if isinstance(cell, datetime.timedelta):
        return _clock(cell) if type.kind == "time" else cell.total_seconds()
    if isinstance(cell, dict | list):
        return json.dumps(cell, default=str)
    if engine == "mysql" and isinstance(cell, str) and type.kind in MOMENTS:
        return _mysql_moment(cell, type.kind)
    if engine == "mysql" and isinstance(cell, bytes) and type.kind in ("boolean", "bigint", "decimal"):  # BIT
        cell = any(cell) if type.kind == "boolean" else int.from_bytes(cell, "big")
    if isinstance(cell, int) and type.kind == "decimal" and engine == "mysql":  # pandas would round it
        return decimal.Decimal(cell)
    if type.kind == "instant" and isinstance(cell, datetime.datetime) and not cell.tzinfo:
        return cell.replace(tzinfo=datetime.timezone.utc)
    if cell is None or isinstance(cell, str | int | float | decimal.Decimal | datetime.date):
        return cell
    return cell.hex() if isinstance(cell, bytes | memoryview) else str(cell)


def _json(cell: Any, otherwise: Any) -> str:
    """Made-up text stands where the real values were each a row's own."""
    try:
        json.loads(str(cell))
    except ValueError:
        return json.dumps(otherwise, ensure_ascii=False)
    return str(cell)


def _array(items: Any, *, of_json: bool) -> Any:
    """Of texts, which PostgreSQL casts to whatever the array holds."""
    if isinstance(items, list) and not of_json:
        return [_array(each, of_json=False) for each in items]
    if of_json:
        return [None if each is None else json.dumps(each) for each in items]
    return items if items is None or isinstance(items, str) else json.dumps(items)


def _bytes(cell: Any) -> bytes:
    return bytes.fromhex(cell) if re.fullmatch("(?:[0-9a-f]{2})*", str(cell)) else str(cell).encode()


def _for_sqlite(cell: Any) -> Any:
    if isinstance(cell, decimal.Decimal):
        return int(cell) if cell == int(cell) and abs(cell) < 2**63 else float(cell)
    return str(cell) if isinstance(cell, datetime.date | datetime.time | pd.Interval) else cell


def _moment(cell: Any, type: ColumnType, engine: str) -> Any:
    if engine == "mysql" and getattr(cell, "tzinfo", None):
        return (cell - cell.utcoffset()).replace(tzinfo=None) if cell.year < 9999 else cell.replace(tzinfo=None)
    if type.specials and engine in ("postgresql", "duckdb"):
        return next((word for word in type.specials if str(cell)[:10] == ENDS.get(word, "")[:10]), str(cell))
    return cell


def written_cells(values: pd.Series, type: ColumnType, engine: str, *, is_native: bool) -> list[Any]:
    """Python's own values, which any driver takes. A native column has its source's very type."""

    def nested(cell: Any) -> Any:
        if not is_native:
            return _json(cell, [])
        items = json.loads(_json(cell, []))
        return _array(items, of_json=type.kind == "documents") if engine == "postgresql" else items

    converters: dict[str, Callable[[Any], Any]] = {
        **dict.fromkeys(["nested", "documents"], nested),
        "bytes": _bytes,
        "shape": _bytes if is_native else str,
        "json": lambda cell: _json(cell, cell),
        "boolean": lambda cell: cell if is_native else str(cell).lower() in ("true", "1", "1.0"),
        "float": lambda cell: cell.total_seconds() if isinstance(cell, datetime.timedelta) else plain(cell),
    }
    plain = _for_sqlite if engine == "sqlite" else lambda cell: cell
    if engine != "sqlite":
        span = _clock if engine == "mysql" else plain  # its driver misspells a negative one
        converters |= {
            "interval": lambda cell: span(datetime.timedelta(seconds=_seconds(cell))),
            "text": str,
            "other": str,
        }
        converters |= dict.fromkeys(MOMENTS, lambda cell: _moment(cell, type, engine))
    convert = converters.get(type.kind, plain)
    null = ZERO_DATE if engine == "mysql" and ZERO_DATE in type.specials else None
    cells = (cell.to_pydatetime(warn=False) if isinstance(cell, pd.Timestamp) else cell for cell in values.tolist())
    return [null if is_null else convert(cell) for cell, is_null in zip(cells, values.isna(), strict=True)]
