"""A dataset's keys: declared, given or detected. Each is a link, a tree or a late key, or is refused by name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.families.keys import ForeignKey, Key, is_repeat, key_text, replaced, split_off, values_at
from tabddpm_onnx.core.io.progress import say

from ..related.links import parents_first
from ..schema.dataset import ColumnPath, Dataset, Schema, TableSchema, listed
from .keys import find_foreign_keys, find_primary_key
from .loose_keys import find_polymorphic_keys, find_shared_ids


def add_key(table: TableSchema, key: Key, *, is_primary: bool = False) -> None:
    if key and key not in table.unique_keys:
        table.detected.append(key)
        table.unique += [] if is_primary and not table.primary_key else [key]
    if is_primary and not table.primary_key and key in table.detected:
        table.primary_key = key


def _check_ends(dataset: Dataset, key: ForeignKey) -> None:
    for name, columns in ((key.child, key.columns), (key.parent, key.parent_columns)):
        dataset.table_name(name, f"The key {key.name}")
        if len(columns) != len(key.columns) or not set(columns) <= set(dataset.tables[name]):
            raise ValueError(f"The key {key.name} does not match the columns of {name!r}.")


def _pointing(schema: Schema) -> list[ColumnPath]:
    return [(name, column) for name in schema.tables for column in schema.pointing(name)]


def settle_keys(dataset: Dataset, given: Schema | None, chosen: Mapping[ColumnPath, str]) -> None:
    """With `given` metadata, no key is detected."""
    schema, tables = dataset.schema, dataset.tables
    settled = [path for path, sdtype in chosen.items() if sdtype.partition(":")[0] != "id"]
    told = [replace(key, is_declared=False) for key in (given.foreign_keys if given else ())]
    schema.foreign_keys = list(dict.fromkeys([*schema.foreign_keys, *told]))
    for key in schema.foreign_keys:
        _check_ends(dataset, key)
    if dataset.is_related and not given:
        polymorphic = find_polymorphic_keys(tables, [*settled, *_pointing(schema)])
        taken = [(key.child, key.columns[0]) for key in polymorphic]
        found = find_foreign_keys(tables, schema.foreign_keys, [*settled, *taken])
        schema.foreign_keys += [*polymorphic, *(replace(key, is_declared=False) for key in found)]
        schema.shared_ids = find_shared_ids(tables, [*chosen, *_pointing(schema)])
    for name, column in (path for path in chosen if path[1] in schema.pointing(path[0])):
        raise ValueError(f"{option('type')} names {name}.{column}, which is a foreign key: it has its parent's type.")
    for name, table in schema.tables.items():
        said = given.tables[name] if given else TableSchema({})
        if not (given or table.primary_key):
            said.primary_key = find_primary_key(name, tables[name], schema.foreign_keys, settled)
        if not any((name, column) in settled for column in said.primary_key):
            add_key(table, said.primary_key, is_primary=True)
        for columns in [*said.unique, *(key.parent_columns for key in schema.foreign_keys if key.parent == name)]:
            add_key(table, columns)
        for columns in table.unique_keys:
            if (repeats := is_repeat(tables[name], columns)).any():
                value = listed(key_text(tables[name].loc[repeats, each]).iloc[0] for each in columns)
                raise ValueError(f"{name}.{', '.join(columns)} is a key, but several rows have {value}.")


def empty_keys(dataset: Dataset, texts: Iterable[str]) -> None:
    for name, column in (dataset.path(text, option("empty_key")) for text in texts):
        table, named = dataset.schema.tables[name], f"{option('empty_key')} names {name}.{column}"
        if column not in dataset.schema.pointing(name):
            raise ValueError(f"{named}, which is not a foreign key.")
        if table.columns[column].is_required or column in table.primary_key:
            raise ValueError(f"{named}, which the schema does not let be null.")
        dataset.tables[name][column] = None


def _is_acyclic(dataset: Dataset, keys: list[ForeignKey]) -> bool:
    try:
        parents_first(dataset.tables, keys)
    except ValueError:
        return False
    return True


def break_cycles(dataset: Dataset) -> None:
    """One key of each is filled in last: the least binding, such as a shop's manager beside its staff's shop."""
    schema, learned = dataset.schema, list[ForeignKey]()

    def firmness(key: ForeignKey) -> tuple[bool, bool, bool, int, bool]:
        is_set = key.is_set(dataset.tables[key.child])
        return (
            not schema.may_be_late(key),
            key.is_declared,
            bool(is_set.all()),
            is_set.sum(),
            key.columns == key.parent_columns,
        )

    for key in sorted(dataset.links, key=firmness, reverse=True):
        is_kept_apart = key.child in schema.references and key.parent not in schema.references
        if not is_kept_apart and _is_acyclic(dataset, [*learned, key]):
            learned.append(key)
        elif schema.may_be_late(key):
            schema.late_keys.append(key)
        elif not key.is_declared:
            schema.foreign_keys.remove(key)
        elif is_kept_apart:
            remedy = option("reference_table", [key.parent])
            raise ValueError(f"{key.child!r} is kept as it is, so its parent needs {remedy} too.")
        else:
            raise ValueError(f"The key {key} closes a cycle, and its columns are needed to name its table's rows.")


def _folded(rows: pd.DataFrame, columns: Key) -> pd.DataFrame:
    """As the laxest collation compares text: without case, accents or padding."""
    texts = {name: key_text(rows[name]).str.strip().str.casefold().str.normalize("NFKD") for name in columns}
    return pd.DataFrame({name: each.str.replace("[\u0300-\u036f]", "", regex=True) for name, each in texts.items()})


def _respell(dataset: Dataset, key: ForeignKey) -> None:
    """A seeming orphan takes the spelling of the parent that its engine would match it with."""
    rows, parent = dataset.tables[key.child], dataset.tables[key.parent]
    if (is_orphan := key.is_orphan(rows, parent)).any() and len(parent):
        found = replace(key, when=None).parent_rows(_folded(rows, key.columns), _folded(parent, key.parent_columns))
        is_found = is_orphan & (found >= 0)
        for own, theirs in zip(key.columns, key.parent_columns, strict=True) if is_found.any() else ():
            rows[own] = replaced(rows[own], is_found, values_at(parent[theirs], found))


def settle_orphans(dataset: Dataset, *, drop: bool) -> None:
    """They are learned, unless they are all the rows of their key, or of a table that is kept."""
    schema, tables, leaving = dataset.schema, dataset.tables, dict[str, Any]()
    for key in schema.foreign_keys:
        _respell(dataset, key)
    keys = [key for key in schema.foreign_keys if key.child in schema.references or not schema.is_tree(key)]
    for key in keys:
        if not (is_orphan := key.is_orphan(rows := tables[key.child], tables[key.parent])).any():
            continue
        if drop or np.array_equal(is_orphan, key.is_set(rows)) or (key.is_declared and key.child in schema.references):
            leaving[key.child] = leaving.get(key.child, False) | is_orphan
            continue
        schema.broken_keys += [key] * (not key.is_declared)
        fate = "The schema forbids them, so in the copy they have a parent" if key.is_declared else "The copy will too"
        say(f"The key {key} has {is_orphan.sum():,} orphan(s). {fate}. {option('drop_orphans', True)} leaves them out.")
    for name, is_gone in split_off(tables, keys, leaving).items() if leaving else ():
        if is_gone.any():
            say(f"Left out {is_gone.sum():,} row(s) of {name!r} that are orphans, or descend from one.")
            tables[name] = tables[name][~is_gone].reset_index(drop=True)
