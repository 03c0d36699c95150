"""From the user's tables to those that SDV's contract allows. `core/families/restoring.py` is the way back."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.column import Column
from tabddpm_onnx.core.drawing.pipeline import of_copy
from tabddpm_onnx.core.families.copies import Copy
from tabddpm_onnx.core.families.keys import ForeignKey, Tables, values_at
from tabddpm_onnx.core.families.restoring import Restoration

from ..schema.dataset import LEARNED, ColumnEntry, Dataset, unused
from ..schema.metadata import as_description
from ..table.columns import describe_dtype
from .copies import find_copies
from .links import parents_first
from .odd_keys import late_keys_of, orphans_of
from .requirements import requirements_of

ROW = "row number"
ROW_ENTRY = {"sdtype": "id", "regex_format": "[1-9][0-9]{11}"}


def sdv_table(dataset: Dataset, name: str, copies: Sequence[Copy] = ()) -> dict[str, Any]:
    """Its metadata without the keys to other tables. Of a tree, only where it has no parent is learned."""
    schema, table, rows = dataset.schema, dataset.schema.tables[name], dataset.tables[name]
    trees = [schema.own_columns(key)[0] for key in schema.keys_of(name) if schema.is_tree(key)]
    entries = schema.entries(name) | {each: {"sdtype": "unknown", "pii": True} for each in trees}
    entries = {column: entry for column, entry in entries.items() if all(column != each.column for each in copies)}
    if name in schema.references:
        return {"columns": {column: each for column, each in entries.items() if each["sdtype"] in LEARNED}}
    given = [table.metadata.get("primary_key"), *table.metadata.get("alternate_keys", ())]
    ids = [each for each in given if isinstance(each, str) and each in entries]  # whatever the rows, as `epsilon` needs
    lone = [key[0] for key in table.unique_keys if len(key) == 1 and key[0] in entries.keys() - ids]
    ids += [each for each in lone if entries[each]["sdtype"] in ("id", "uuid4") and not rows[each].hasnans]
    ids = [each for each in ids if entries[each]["sdtype"] not in LEARNED]
    columns = {column: entries[column] for column in table.columns if column in entries}
    columns |= {of_copy(each.column): {"sdtype": "categorical"} for each in copies if each.share < 1}
    keys = {"primary_key": ids[0] if ids else None, "alternate_keys": ids[1:]}
    return {key: value for key, value in (table.metadata | {"columns": columns} | keys).items() if value}


def _pointer(dataset: Dataset, key: ForeignKey, earlier: dict[ForeignKey, str], taken: Collection[str]) -> str:
    """Two keys that always name the same row, as a customer's id and email do, share one."""
    children, parents = dataset.tables[key.child], dataset.tables[key.parent]
    for other in (other for other in earlier if other.parent == key.parent):
        if np.array_equal(key.parent_rows(children, parents), other.parent_rows(children, parents)):
            return earlier[other]
    return unused(", ".join(key.columns), [*taken, *earlier.values()])


def cells_of(rows: pd.DataFrame) -> list[list[object]]:
    return [values.astype(object).where(values.notna(), None).tolist() for _, values in rows.items()]  # type: ignore[call-overload]


def plan_pointers(given: Dataset, constrained: Collection[str] = ()) -> tuple[dict[str, Any], Restoration]:
    """SDV's metadata for the tables that are learned, and the way back. The `constrained` columns are all learned."""
    dataset = given.with_shared_ids()
    schema, real, links, kept = dataset.schema, dataset.tables, dataset.links, dataset.schema.references
    needed = [name for name, rows in real.items() if len(rows) and name not in kept]
    needed += [name for name in kept if name in {key.parent for key in links}]
    links = [key for key in links if key.child in needed]
    copies = [each for each in find_copies(dataset) if each.table not in kept and each.column not in constrained]
    copies_of = {name: [each for each in copies if each.table == name] for name in needed}
    tables: dict[str, Any] = {}
    pointers: dict[ForeignKey, ForeignKey] = {}
    for name in parents_first(needed, links):
        table, own, unique = (
            sdv_table(dataset, name, copies_of[name]),
            dict[ForeignKey, str](),
            schema.tables[name].unique_keys,
        )
        entries: dict[str, ColumnEntry] = table.get("columns", {})
        for key in (key for key in links if key.child == name):
            own[key], parent = _pointer(dataset, key, own, entries), tables[key.parent]
            pointers[key] = ForeignKey(name, (own[key],), key.parent, (parent["primary_key"],))
            entries[own[key]] = parent["columns"][parent["primary_key"]]
        always_set = [key for key in own if (key.parent_rows(real[name], real[key.parent]) >= 0).all()]
        one_to_one = [own[key] for key in always_set if any(set(each) <= set(key.columns) for each in unique)]
        ids = [*filter(None, [table.get("primary_key")]), *table.get("alternate_keys", [])]
        primary = next(iter([*one_to_one, *ids]), unused(ROW, entries))
        keys = {"primary_key": primary, "alternate_keys": [each for each in ids if each != primary]}
        tables[name] = table | {"columns": {primary: ROW_ENTRY} | entries} | keys
    requirements = {
        name: requirements_of(dataset, name, [each.column for each in copies_of[name]])
        for name in tables
        if name not in kept
    }
    columns = {name: [_column(dataset, name, each) for each in map(str, rows)] for name, rows in real.items()}
    plain = [key for key in schema.foreign_keys if not schema.is_tree(key)]
    row_keys = {name: table["primary_key"] for name, table in tables.items()}
    cells = {name: cells_of(rows[:0]) for name, rows in real.items() if name not in requirements}  # until the fit
    odd = late_keys_of(dataset), copies, orphans_of(dataset), [name for name in real if name not in given.tables]
    restoration = Restoration(columns, plain, list(map(pointers.get, plain)), row_keys, requirements, cells, *odd)
    return as_description(tables, dict.fromkeys(pointers.values())), restoration


def _column(dataset: Dataset, table: str, name: str) -> Column:
    """Only a reference table may list its categories."""
    values = dataset.tables[table][name]
    dtype = describe_dtype(values.dtype)
    if not dataset.schema.tables[table].is_reference:
        dtype = dtype.get("categories_dtype", dtype)
    return Column(name, name, "generated", dtype, bool(values.hasnans))


def with_pointers(
    tables: Tables, restoration: Restoration, numbers: Mapping[str, np.ndarray] | None = None
) -> dict[str, pd.DataFrame]:
    """The tables that are learned. Their pointers and row numbers may take the place of columns."""
    frames: dict[str, pd.DataFrame] = {}
    for name, row_key in restoration.row_keys.items():
        added = {}
        for key, pointer in restoration.learned(name):
            keys = frames[key.parent][pointer.parent_columns[0]].astype(object)
            added[pointer.columns[0]] = values_at(keys, key.parent_rows(tables[name], tables[key.parent]))
        for each in (each for each in restoration.copies if each.table == name and each.share < 1):
            added[of_copy(each.column)] = pd.Series(each.states(tables[name], tables))
        rows = tables[name].reset_index(drop=True).assign(**added)
        frames[name] = (
            rows if row_key in rows else rows.assign(**{row_key: numbers[name] if numbers else np.arange(len(rows))})
        )
    return frames


def kept_cells(dataset: Dataset, name: str) -> list[list[object]]:
    """Of a table that is not drawn. Its late keys wait for their parents."""
    late = [each for key in dataset.schema.late_keys if key.child == name for each in dataset.schema.own_columns(key)]
    return cells_of(dataset.tables[name].assign(**dict.fromkeys(late)))
