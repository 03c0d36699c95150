"""A `Schema` to and from SDV's metadata, as data: SDV itself refuses keys that a database may have."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import Any

from tabddpm_onnx.core.families.keys import ForeignKey, Key

from .dataset import LONE_TABLE, ColumnEntry, ColumnSchema, Schema, TableSchema

ENDS = "child_table_name", "child_foreign_key", "parent_table_name", "parent_primary_key"


def _as_key(columns: str | list[str] | None) -> Key:
    return (columns,) if isinstance(columns, str) else tuple(columns or ())


def _as_json(key: Key) -> str | list[str]:
    return key[0] if len(key) == 1 else list(key)


def type_alone(entry: ColumnEntry) -> ColumnEntry:
    """SDV's detection adds exact ranges and categories, which look declared."""
    return {key: entry[key] for key in ("sdtype", "datetime_format", "regex_format", "pii") if key in entry}


def without_ranges(entry: ColumnEntry) -> ColumnEntry:
    return {
        key: value for key, value in entry.items() if key not in ("range_min", "range_max", "range_values", "order")
    }


def foreign_keys_of(relationships: Iterable[Mapping[str, Any]]) -> list[ForeignKey]:
    ends = (itemgetter(*ENDS)(each) for each in relationships)
    return [ForeignKey(child, _as_key(own), parent, _as_key(theirs)) for child, own, parent, theirs in ends]


def as_description(tables: Mapping[str, Any], keys: Iterable[ForeignKey] = ()) -> dict[str, Any]:
    ends = ((key.child, _as_json(key.columns), key.parent, _as_json(key.parent_columns)) for key in keys)
    relationships = [dict(zip(ENDS, each, strict=True)) for each in ends]
    return {"tables": dict(tables), "relationships": relationships, "METADATA_SPEC_VERSION": "V1"}


def to_metadata(schema: Schema) -> dict[str, Any]:
    """A foreign key has its parent's entry."""
    tables = {}
    for name, table in schema.tables.items():
        columns = {each: schema.column(*schema.origin(name, each)).entry or {"sdtype": "id"} for each in table.columns}
        key = {"primary_key": _as_json(table.primary_key)} if table.primary_key else {}
        tables[name] = {each: value for each, value in table.metadata.items() if each != "primary_key"}
        tables[name] |= {"columns": columns} | key
    return as_description(tables, [key for key in schema.foreign_keys if not key.when])


def _table(content: Mapping[str, Any]) -> TableSchema:
    entries = {name: {"sdtype": entry["sdtype"], **entry} for name, entry in content["columns"].items()}
    return TableSchema(
        {name: ColumnSchema(entry=entry, is_chosen="regex_format" in entry) for name, entry in entries.items()},
        _as_key(content.get("primary_key")),
        list(map(_as_key, content.get("alternate_keys", []))),
        metadata={key: content[key] for key in content.keys() - {"columns", "METADATA_SPEC_VERSION"}},
    )


def from_metadata(content: Mapping[str, Any], origin: object) -> Schema:
    try:
        tables = {LONE_TABLE: content} if "columns" in content else content["tables"]
        keys = foreign_keys_of(content.get("relationships", []))
        return Schema({name: _table(each) for name, each in tables.items()}, keys)
    except (KeyError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else "a part of it has the wrong form"
        raise ValueError(f"{origin} is not valid SDV metadata: {cause}.") from error
