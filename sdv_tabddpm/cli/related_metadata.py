"""SDV's metadata for related tables, in and out.

It is read here since SDV refuses keys that a database may have, such as one to a unique column.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..table.foreign_keys import ForeignKey, Key, Tables
from .json_files import read_object


def as_key(columns: str | list[str] | None) -> Key:
    return (columns,) if isinstance(columns, str) else tuple(columns or ())


def as_json(key: Key) -> str | list[str]:
    return key[0] if len(key) == 1 else list(key)


def as_description(tables: Mapping[str, Any], keys: list[ForeignKey]) -> dict[str, Any]:
    relationships = [
        {"parent_table_name": key.parent, "parent_primary_key": as_json(key.parent_columns)}
        | {"child_table_name": key.child, "child_foreign_key": as_json(key.columns)}
        for key in keys
    ]
    return {"tables": dict(tables), "relationships": relationships, "METADATA_SPEC_VERSION": "V1"}


@dataclass(frozen=True)
class Given:
    path: str | None = None
    tables: dict[str, Any] = field(default_factory=dict)
    keys: list[ForeignKey] = field(default_factory=list)
    sdtypes: dict[str, str] = field(default_factory=dict)  # by TABLE.COLUMN

    def primary_key(self, table: str) -> Key:
        return as_key(self.tables.get(table, {}).get("primary_key"))

    def alternate_keys(self, table: str) -> list[Key]:
        return list(map(as_key, self.tables.get(table, {}).get("alternate_keys", [])))

    def check(self, tables: Tables) -> None:
        for name, table in self.tables.items():
            if table.get("sequence_key"):
                raise ValueError(f"{self.path} gives {name!r} a sequence_key. Use TabDDPMSequenceSynthesizer for that.")
            described = set(table["columns"]).union(self.primary_key(name), *self.alternate_keys(name))
            if odd := sorted(described.symmetric_difference(map(str, tables[name]))):
                raise ValueError(f"Only one of {self.path} and the table {name!r} has the column {odd[0]!r}.")


def read_given(path: str) -> Given:
    content = read_object(path)
    try:
        tables = content["tables"]
        sdtypes = {
            f"{name}.{column}": entry["sdtype"] for name in tables for column, entry in tables[name]["columns"].items()
        }
        keys = [
            ForeignKey(
                *(each["child_table_name"], as_key(each["child_foreign_key"])),
                *(each["parent_table_name"], as_key(each["parent_primary_key"])),
            )
            for each in content.get("relationships", [])
        ]
    except (KeyError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else "a part of it has the wrong form"
        raise ValueError(f"{path} is not SDV's metadata for related tables: {cause}.") from error
    return Given(path, tables, keys, sdtypes)
