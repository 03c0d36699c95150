"""From drawn tables to the user's one, with its own columns and its order of rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ..columns.column import Column, as_frame
from ..columns.layout import Floats, Positions
from ..families.database import Database
from ..families.drawing import Drawing
from ..families.keys import values_at
from ..rules.floats import to_floats
from .plan import FlatPlan, prefix_of


def columns_of(flat: FlatPlan, tables: Mapping[str, Mapping[str, Column]]) -> dict[str, Column]:
    """The user's, by name."""
    columns = {}
    for header in flat.headers:
        column = tables[flat.homes[name := str(header)]][name]
        is_key = column.is_key and flat.homes[name] == flat.rows
        columns[name] = replace(column, header=header, is_key=is_key, dtype=flat.dtypes.get(name, column.dtype))
    return columns


def entity_rows(flat: FlatPlan, database: Database) -> dict[str, Positions]:
    """For each table, the row that each joined row takes from it."""
    rows = database.tables[flat.rows]
    found = {name: database.follow(flat.rows, rows.parents, path)[1] for name, path in flat.paths.items()}
    return found | {flat.rows: np.arange(len(rows))}


def _with_prefix(table: pd.DataFrame, column: Column, *, has_any: bool) -> pd.Series:
    starts, ids = table[prefix_of(column.name)].astype(object), table[column.name]
    if has_any:
        return column.restore((starts.fillna("") + ids.astype(object).map(str)).where(starts.notna()))
    return values_at(ids, np.where(starts.notna(), np.arange(len(ids)), -1))


def joined(flat: FlatPlan, drawing: Drawing) -> pd.DataFrame:
    """Family by family."""
    columns = columns_of(flat, {name: drawer.pipeline.columns for name, drawer in drawing.drawers.items()})
    positions, cells = entity_rows(flat, drawing.database), {}
    for name, column in columns.items():
        table = drawing.finished[flat.homes[name]]
        values = _with_prefix(table, column, has_any=name in flat.dtypes) if prefix_of(name) in table else table[name]
        cells[column.header] = values_at(values, positions[flat.homes[name]])
        if column.real_dtype.kind == "f" and cells[column.header].dtype.kind in "iuf":
            cells[column.header] = cells[column.header].astype(column.real_dtype)
    return as_frame(cells, pd.RangeIndex(len(positions[flat.rows])))


def _ascending(flat: FlatPlan, ranks: Floats) -> Positions:
    return np.argsort(ranks, kind="stable")[:: -1 if flat.order.is_reversed else 1]


def sorted_by(flat: FlatPlan, columns: Mapping[str, Column], rows: pd.DataFrame) -> Positions:
    """Of a table that is sorted by one of its columns."""
    column = columns[flat.order.by or ""]
    return _ascending(flat, to_floats(column, column.to_plain(rows[column.header])))


def row_order(
    flat: FlatPlan,
    columns: Mapping[str, Column],
    rows: pd.DataFrame,
    entities: pd.DataFrame,
    random: np.random.Generator,
) -> Positions:
    """As the real rows stood. `entities` has a number for each row and table, and first that of its family.

    A family's rows stay in the order in which they were drawn, since one may follow from the last.
    """
    if flat.order.by:
        return sorted_by(flat, columns, rows)
    groups = pd.factorize(entities[flat.order.together or flat.rows])[0]
    families = entities.iloc[np.unique(groups, return_index=True)[1], 0].to_numpy()
    places, ranks = random.random(len(families)), np.empty(len(families))
    ranks[np.argsort(families, kind="stable")] = places[np.lexsort((places, families))]
    return _ascending(flat, ranks[groups])
