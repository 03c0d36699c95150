"""Small tables of things that many people share, such as genres. They are kept, but for what too few people have."""

from __future__ import annotations

import uuid
from dataclasses import replace

import numpy as np
import pandas as pd

from tabddpm_onnx.core.families.keys import ForeignKey, Tables, replaced, values_at

from ..related.links import parents_first
from ..schema.dataset import LEARNED, ColumnSchema, Dataset
from ..schema.entities import NOBODY, codes_of
from ..table.columns import Declared
from ..table.crowd import Crowd, Pairs
from ..table.min_count import roughened
from ..table.preparation import read_plain
from .columns import TableValues

MEASURES = {"numerical": "number", "ordinal": "number", "datetime": "date"}
FORMLESS = ("other", "shape", "enum", "boolean")  # take no made-up label
SERIAL = 10  # times the rows: ids up to that only count, and tell nothing


def _made_up(values: pd.Series, is_rare: np.ndarray, column: ColumnSchema, table: TableValues) -> pd.Series:
    codes, labels = pd.factorize(values.astype(object).where(is_rare))
    if column.entry["sdtype"] == "uuid4" or column.type.kind == "uuid":
        random = np.random.default_rng(len(values))
        made = [str(uuid.UUID(bytes=random.bytes(16), version=4)) for _ in labels]
    else:
        made = table.stand_ins(str(values.name), labels.tolist(), codes, table.crowd, values.dropna().unique().tolist())
    size = column.type.size if column.type.kind == "text" else None
    return values_at(pd.Series([each[:size] if isinstance(each, str) else each for each in made], dtype=object), codes)


def _rough(values: pd.Series, column: ColumnSchema, decimal: str | None) -> pd.Series:
    entry = column.entry
    declared = Declared(MEASURES[entry["sdtype"]], date_format=entry.get("datetime_format"), decimal=decimal)  # type: ignore[arg-type]
    read = read_plain(values.to_frame("cells"), {"cells": declared})
    return read.columns["cells"].restore(roughened(read.plain["cells"]))


def _masked(
    values: pd.Series, column: ColumnSchema, table: TableValues, decimal: str | None, *, is_key: bool
) -> pd.Series:
    """A rare name is made up. Any other rare cell takes that of a row with enough people, if there is one."""
    codes, sdtype = codes_of(values), column.entry["sdtype"]
    is_rare = np.append(~table.crowd.is_shared(codes), False)[codes]
    is_serial = pd.api.types.is_integer_dtype(values) and values.max() <= SERIAL * len(values) + 100
    if not is_rare.any() or (is_key and (is_serial or sdtype == "datetime")):
        return values
    donors = np.flatnonzero(~is_rare & (codes != NOBODY))
    has_form = (
        column.type.kind not in FORMLESS and sdtype != "boolean" and pd.api.types.infer_dtype(values) != "boolean"
    )
    is_name = sdtype not in MEASURES and has_form and (sdtype not in LEARNED or 2 * codes.max() >= values.count())
    if is_name or (is_key and sdtype != "datetime") or (not len(donors) and sdtype not in MEASURES and has_form):
        others = _made_up(values, is_rare, column, table)
    elif len(donors):
        others = values_at(values, np.random.default_rng(0).choice(donors, len(values)))
    elif sdtype in MEASURES:
        others = _rough(values, column, decimal)
    else:  # the schema itself lists an enum's labels
        others = (
            values
            if column.type.kind in ("enum", "boolean")
            else pd.Series("" if column.is_required else None, values.index)
        )
    masked = replaced(values, is_rare, others)
    return masked.astype(values.dtype) if values.dtype != "category" and not masked.hasnans else masked


def _repointed(key: ForeignKey, real: Tables, tables: Tables) -> pd.DataFrame:
    rows, parents = tables[key.child].copy(deep=False), key.parent_rows(real[key.child], real[key.parent])
    for own, theirs in zip(key.columns, key.parent_columns, strict=True):
        if not tables[key.parent][theirs].equals(real[key.parent][theirs]):
            rows[own] = replaced(
                rows[own], parents >= 0, values_at(tables[key.parent][theirs], parents)
            ).infer_objects()
    return rows


def with_masked_catalogues(dataset: Dataset, people: dict[str, Pairs], min_count: int) -> Dataset:
    """Children follow a key that had to be made up."""
    schema, real, tables = dataset.schema, dataset.tables, dict(dataset.tables)
    for name in parents_first(real, dataset.links):
        table = schema.tables[name]
        if table.is_catalogue:
            crowd, keys = Crowd.of(len(real[name]), people.get(name), min_count), set().union(*table.unique_keys)
            values = TableValues(
                real[name],
                {each: entry["sdtype"] for each, entry in schema.entries(name).items()},
                crowd,
                schema.locale,
            )
            masked = {
                each: _masked(real[name][each], table.columns[each], values, table.decimal, is_key=each in keys)
                for each in schema.entries(name)
            }
            tables[name] = tables[name].assign(**masked)
        for key in (key for key in schema.foreign_keys if key.parent == name and name in schema.references):
            tables[key.child] = _repointed(key, real, tables)
    return replace(dataset, tables=tables)
