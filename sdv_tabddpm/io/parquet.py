"""Read a Parquet file, or a folder of its parts, with every value exact."""

from __future__ import annotations

import os
import re
import uuid
from typing import Any

import pandas as pd
import pyarrow
from pyarrow import dataset

from .lines import check_width


def _open(path: str) -> tuple[Any, list[str]]:
    """Also the columns that folders such as `year=2024` name, as text. pyarrow would go by the first part's columns."""
    found = dataset.dataset(path, partitioning="hive" if os.path.isdir(path) else None)
    parts = [part.physical_schema for part in found.get_fragments()]
    schema = pyarrow.unify_schemas(parts or [found.schema], promote_options="permissive")
    keys = pyarrow.schema([(name, pyarrow.string()) for name in found.schema.names if name not in schema.names])
    check_width(len(schema) + len(keys) - ("__index_level_0__" in schema.names))
    partitioning = dataset.partitioning(keys, flavor="hive") if keys else None
    return dataset.dataset(path, pyarrow.unify_schemas([schema, keys]), partitioning=partitioning), keys.names


def _uuid_columns(parts: Any) -> set[str]:
    """pyarrow reads them as bytes."""
    columns = (column for part in parts.get_fragments() for column in part.metadata.schema)
    return {column.path for column in columns if column.logical_type.type == "UUID"}


def _numbered(keys: list[str | None], *, each: bool) -> list[Any]:
    """Folders' names as numbers: `each` that is one, or else all or none. A leading zero marks a code."""
    numbers = {key: int(key) for key in set(keys) if key and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", key)}
    return [numbers.get(key or "", key) for key in keys] if each or {*numbers, None} >= set(keys) else keys


def read_parquet(path: str, *, is_strict: bool) -> pd.DataFrame:
    """If `is_strict`, cells are Python's own values, which no other row has a say in."""
    try:
        parts, keys = _open(path)
        table, uuids = parts.to_table(), _uuid_columns(parts)
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"it is damaged, or its parts do not fit together ({error}).") from error
    rows = table.drop_columns(keys).to_pandas(integer_object_nulls=True).rename(columns=str)
    rows = rows.reset_index([name for name in rows.index.names if name is not None and name not in rows])
    for name in (name for name in table.column_names if name in rows or name in keys):
        type = table[name].type
        if name in uuids:
            cells = table[name].cast(pyarrow.binary(16)).to_pylist()
            rows[name] = pd.Series([cell and str(uuid.UUID(bytes=cell)) for cell in cells], rows.index, dtype=object)
        elif name in keys or (is_strict and not pyarrow.types.is_temporal(type)):  # those have one dtype, with NaT
            cells = table[name].to_pylist()
            cells = _numbered(cells, each=is_strict) if name in keys else cells
            rows[name] = pd.Series(cells, rows.index, dtype=object if is_strict else "category")
        elif pyarrow.types.is_integer(type) and table[name].null_count:
            nullable = pd.api.types.pandas_dtype(str(type).replace("int", "Int").replace("u", "U"))
            rows[name] = table[name].to_pandas(types_mapper={type: nullable}.get).array
    return rows
