"""A `Schema` as plain data, so that a saved synthesizer can write its copy without the real tables."""

from __future__ import annotations

from tabddpm_onnx.core.families.restoring import FOREIGN_KEY, read_key
from tabddpm_onnx.core.formats.records import Data, Record

from ..schema.dataset import ColumnSchema, ColumnType, Schema, TableSchema

_TYPE = Record(ColumnType, "kind size scale", "specials")
_COLUMN = Record(ColumnSchema, "type is_required is_computed sequence identity entry is_chosen")
_TABLE = Record(TableSchema, "columns primary_key unique indexes detected is_reference format separator metadata")
_SCHEMA = Record(Schema, "tables foreign_keys lone_name engine statements types views triggers")


def _write_table(table: TableSchema) -> Data:
    columns = {name: _COLUMN.write(each) | {"type": _TYPE.write(each.type)} for name, each in table.columns.items()}
    return _TABLE.write(table) | {"columns": columns}


def _read_table(data: Data) -> TableSchema:
    columns = {name: _COLUMN.read(each, type=_TYPE.read(each["type"])) for name, each in data["columns"].items()}
    return _TABLE.read(data, columns=columns)


def write_schema(schema: Schema) -> Data:
    tables = {name: _write_table(table) for name, table in schema.tables.items()}
    return _SCHEMA.write(schema) | {"tables": tables, "foreign_keys": list(map(FOREIGN_KEY.write, schema.foreign_keys))}


def read_schema(data: Data) -> Schema:
    tables = {name: _read_table(table) for name, table in data["tables"].items()}
    return _SCHEMA.read(data, tables=tables, foreign_keys=list(map(read_key, data["foreign_keys"])))
