"""A dataset's keys: declared, given or detected. Those that no copy could keep are refused by name."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.families.keys import ForeignKey, Key, is_repeat, key_text, split_off
from tabddpm_onnx.core.io.progress import say

from ..related.links import parents_first
from ..schema.dataset import ColumnPath, Dataset, Schema, TableSchema, listed
from .keys import find_foreign_keys, find_primary_key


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


def settle_keys(dataset: Dataset, given: Schema | None, chosen: Mapping[ColumnPath, str]) -> None:
    """With `given` metadata, no key is detected."""
    schema, tables = dataset.schema, dataset.tables
    settled = [path for path, sdtype in chosen.items() if sdtype.partition(":")[0] != "id"]
    told = [replace(key, is_declared=False) for key in (given.foreign_keys if given else ())]
    schema.foreign_keys = list(dict.fromkeys([*schema.foreign_keys, *told]))
    for key in schema.foreign_keys:
        _check_ends(dataset, key)
    if dataset.is_related and not given:
        found = find_foreign_keys(tables, schema.foreign_keys, settled)
        schema.foreign_keys += [replace(key, is_declared=False) for key in found]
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


def refuse_cycles(dataset: Dataset, kept: Collection[str]) -> None:
    try:
        parents_first(dataset.tables, links := dataset.links)
    except ValueError as error:
        remedy = option("empty_key", ["TABLE.COLUMN"])
        raise ValueError(f"{error} Pass {remedy} to leave one of them null in the copy.") from None
    for key in (key for key in links if key.child in kept and key.parent not in kept):
        remedy = option("reference_table", [key.parent])
        raise ValueError(f"{key.child!r} is kept as it is, so its parent needs {remedy} too.")


def settle_orphans(dataset: Dataset, *, drop: bool) -> None:
    """A tree's are no fault, since its links are made up."""
    schema, tables, leaving = dataset.schema, dataset.tables, dict[str, Any]()
    keys = [key for key in schema.foreign_keys if key.child in schema.references or not schema.is_tree(key)]
    for key in keys:
        if not (is_orphan := key.is_orphan(rows := tables[key.child], tables[key.parent])).any():
            continue
        if not drop:
            example = listed(key_text(rows.loc[is_orphan, name]).iloc[0] for name in key.columns)
            unlink = f" If it is no key, pass {option('type', {key.name: 'categorical'})}." * (not key.is_declared)
            raise ValueError(
                f"The key {key} has {is_orphan.sum():,} orphan(s): no parent has {example}, for one. "
                f"Mend them, or pass {option('drop_orphans', True)} to learn without them.{unlink}"
            )
        leaving[key.child] = leaving.get(key.child, False) | is_orphan
    for name, is_gone in split_off(tables, keys, leaving).items() if leaving else ():
        if is_gone.any():
            say(f"Left out {is_gone.sum():,} row(s) of {name!r} that are orphans, or descend from one.")
            tables[name] = tables[name][~is_gone].reset_index(drop=True)
