"""What each column of a related table is, by its values and by what the schema lets it hold."""

from __future__ import annotations

import re
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from ...detect import headers
from ...detect.columns import LEARNED, UUID, ColumnEntry, Evidence, as_id, made_up
from ...detect.detection import Detected, detect
from ...detect.headers import Header
from ...detect.personal import name_sdtype
from ...io.column_types import WHOLE
from ...io.schemas import TableSchema
from ...table.foreign_keys import Key
from ...table.numbers import DECIMAL_MARK

SHAPELESS = ("unknown", "sentence")  # made up with no regard for the real values' form


def _as_its_type_allows(column: Evidence, entry: ColumnEntry, kind: str, *, is_key: bool) -> ColumnEntry:
    sdtype = entry["sdtype"]
    if kind == "enum" or column.text.empty:
        return {"sdtype": "categorical"}
    if kind in ("json", "nested", "bytes", "other") and column.kind == "string" and sdtype != "ipv4_address":
        return made_up("unknown") if column.is_near_unique else {"sdtype": "categorical"}
    if (is_key or sdtype not in LEARNED) and column.share_like(re.compile(UUID, re.IGNORECASE)) == 1:
        return made_up("uuid4")
    is_measure = column.is_number and (not column.is_whole or column.header.has(headers.MEASURE | headers.DATE))
    if is_key and sdtype != "datetime" and not is_measure and sdtype in (*LEARNED, *SHAPELESS):
        return as_id(column)
    return as_id(column) if kind in (*WHOLE, "decimal", "float") and sdtype not in LEARNED else entry


def _as_a_things_name(column: Evidence, entry: ColumnEntry, table: str) -> ColumnEntry:
    """The `name` of a product is no person's, and reads better as "Product 104" than as random letters."""
    subject = Header(re.sub("(?<![su])s$", "", re.sub("ies$", "y", table)))
    if column.header.words != ["name"] or entry["sdtype"] not in ("name", *SHAPELESS) or subject.has(headers.PERSON):
        return entry
    if not subject.words or name_sdtype(Header(""), column.text, is_near_unique=False):
        return entry
    digits = len(str(max(column.rows or 0, len(column.values))))
    return {"sdtype": "id", "regex_format": f"{' '.join(subject.words).capitalize()} [1-9][0-9]{{{digits}}}"}


def describe_table(
    table_name: str,
    rows: pd.DataFrame,
    table: TableSchema,
    own_keys: Collection[Key],
    chosen: Mapping[str, str],
    given: dict[str, Any] | None,
    *,
    day_first: bool | None,
    scale: float,
) -> Detected:
    """`rows` lack the foreign keys. What the user has `chosen` or `given` stands."""
    if rows.empty:
        return Detected({"columns": {name: {"sdtype": "categorical"} for name in rows}})
    wanted = round(scale * len(rows)) + 1
    given = given and given | {"columns": {name: given["columns"][name] for name in rows}, "primary_key": None}
    decimal = rows.attrs.get(DECIMAL_MARK)
    detected = detect(rows, chosen, decimal=decimal, day_first=day_first, rows=wanted, given=given)
    entries = detected.table["columns"]
    for name in (name for name in entries if name not in chosen and not given):
        column, kind = Evidence(name, rows[name], rows=wanted), table.columns[name].type.kind
        entry = _as_a_things_name(column, entries[name], table_name)
        if (entry := _as_its_type_allows(column, entry, kind, is_key=(name,) in own_keys)) != entries[name]:
            entries[name] = entry
            detected.doubts.pop(name, None)
    return detected


def empty_what_cannot_be_made_up(
    name: str, rows: pd.DataFrame, table: TableSchema, entries: dict[str, ColumnEntry]
) -> None:
    """In place. A server's own type, such as a point, would refuse made-up text after the fit."""
    for column, entry in entries.items():
        if table.columns[column].type.kind == "other" and entry["sdtype"] == "unknown":
            problem = f"no value of the type of {name}.{column} can be made up"
            remedy = f"Pass --type {name}.{column}=unknown if it takes any text, or =categorical to copy real values."
            if table.columns[column].is_required:
                raise ValueError(f"It may not be null, and {problem}. {remedy}")
            warnings.warn(f"{problem}, so it is left null. {remedy}", stacklevel=2)
            rows[column], entries[column] = None, {"sdtype": "categorical"}
