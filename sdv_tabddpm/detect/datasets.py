"""From a dataset as it was read to one that can be learned. Whatever is wrong with it is refused here."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.io.files import write_json
from tabddpm_onnx.core.io.progress import say

from ..schema.dataset import LEARNED, WRITTEN, ColumnPath, Dataset, Schema
from ..schema.metadata import to_metadata
from .catalogues import find_catalogues
from .cells import null_word, number_spelling, typed_table
from .columns import Doubt, Evidence, as_id
from .entities import Person, find_entities
from .headers import Header
from .integrity import add_key, break_cycles, empty_keys, settle_keys, settle_orphans
from .literals import mask_real_text
from .storage_types import type_of_values
from .tables import describe_columns, empty_what_cannot_be_made_up


@dataclass(frozen=True)
class Choices:
    """What the user says of the columns and keys. It wins over all that is detected."""

    decimal: str | None = None
    day_first: bool | None = None
    type: Mapping[Any, str] = field(default_factory=dict)
    metadata: Any = None
    save_metadata: str | os.PathLike[str] | None = None
    reference_table: Sequence[str] = ()
    empty_key: Sequence[str] = ()
    drop_orphans: bool = False
    person: Person = None

    def sdtypes(self, dataset: Dataset) -> dict[ColumnPath, str]:
        return {dataset.path(str(text), option("type")): sdtype for text, sdtype in self.type.items()}


def adopt(dataset: Dataset, given: Schema) -> None:
    for name, table in dataset.schema.tables.items():
        told = given.tables[name]
        if dataset.is_related and told.metadata.get("sequence_key"):
            raise ValueError(f"The metadata gives {name!r} a sequence_key. Use TabDDPMSequenceSynthesizer for that.")
        if odd := sorted(set(told.columns).union(*told.unique_keys).symmetric_difference(table.columns)):
            raise ValueError(f"Only one of the metadata and the table {name!r} has the column {odd[0]!r}.")
        table.metadata = told.metadata
        for each, column in told.columns.items():
            table.columns[each] = replace(table.columns[each], entry=column.entry, is_chosen=column.is_chosen)


def _type_cells(dataset: Dataset, sdtypes: Mapping[ColumnPath, str], decimal: str | None) -> None:
    for name, table in dataset.schema.tables.items():
        own = {column: each.partition(":")[0] for (owner, column), each in sdtypes.items() if owner == name}
        dataset.tables[name], table.decimal = typed_table(dataset.tables[name], table, own, table.decimal or decimal)


def _entries_of(schema: Schema) -> dict[ColumnPath, str]:
    tables = to_metadata(schema)["tables"]
    return {(name, each): entry["sdtype"] for name in tables for each, entry in tables[name]["columns"].items()}


def refuse_doubts(dataset: Dataset, doubts: Mapping[ColumnPath, Doubt], remedy: str) -> None:
    remedies = {
        "day_first": f"Pass {option('day_first', True)} or {option('day_first', False)}",
        "decimal": f"Convert it to numbers, or pass {option('decimal', '.')} or {option('decimal', ',')}",
    }
    problems = [
        f"Column {'.'.join(path[not dataset.is_related :])!r}: {doubt}. {remedies.get(doubt.settled_by or '', remedy)}."
        for path, doubt in doubts.items()
    ]
    if problems:
        raise ValueError(" ".join(problems[:5]))


def detect(
    dataset: Dataset, choices: Choices, given: Schema | None = None, wanted: Mapping[str, int] | None = None
) -> dict[ColumnPath, Doubt]:
    """Complete the schema of typed tables. Ids get room for the `wanted` rows, or else for very many."""
    schema, chosen = dataset.schema, choices.sdtypes(dataset)
    for name in choices.reference_table:
        schema.tables[dataset.table_name(name, option("reference_table"))].is_reference = True
    settle_keys(dataset, given, chosen)
    empty_keys(dataset, choices.empty_key)
    settle_orphans(dataset, drop=choices.drop_orphans)
    break_cycles(dataset)
    for key in schema.foreign_keys:
        for column in key.columns:
            schema.column(key.child, column).entry = {}
    doubts = describe_columns(dataset, chosen, choices.day_first, wanted or {})
    for paths in schema.shared_ids:
        shared = pd.concat([dataset.tables[name][each] for name, each in paths]).dropna().drop_duplicates()
        for path in paths:
            schema.column(*path).entry = as_id(Evidence(path[1], shared))
    for name, table in schema.tables.items() if given is None else ():
        rows, ids = (
            dataset.tables[name],
            [each for each, entry in schema.entries(name).items() if entry["sdtype"] == "id"],
        )
        if not table.primary_key and (ids := [each for each in ids if rows[each].nunique() == len(rows)]):
            add_key(table, (max(ids, key=lambda each: Header(each).names_an_id),), is_primary=True)
    return doubts


def _find_entities(dataset: Dataset, person: Person, given: Schema | None) -> None:
    """An entity's id is shown as what it is, though it passed for a label or a number."""
    table, entries = dataset.schema.tables[dataset.only_name], dataset.schema.entries(dataset.only_name)
    detected = [] if given else [name for name in entries if not table.columns[name].is_chosen]
    dataset.entities = found = find_entities(dataset.only_table, entries, person, table.decimal, detected)
    for name in (name for name in found.entries if name in detected and entries[name]["sdtype"] in LEARNED):
        table.columns[name].entry = found.entries[name]


def _show_columns(dataset: Dataset, name: str) -> None:
    table, entries = dataset.schema.tables[name], dataset.schema.entries(name)
    if dataset.is_related:
        rows = len(dataset.tables[name])
        kept = (
            ", kept as they are" * table.is_reference
            + ", a catalogue: what enough people share is kept" * table.is_catalogue
        )
        say(f"{name if name.isprintable() else repr(name)}, {rows:,} rows{kept}")
        entries = entries if rows and not kept else {}
    for column, entry in entries.items():
        source = "of what enough people share" if entry["sdtype"] in WRITTEN else "not learned"
        notes = [
            entry["sdtype"],
            entry.get("datetime_format") or entry.get("regex_format"),
            "primary key" if (column,) == table.primary_key else None,
            None if entry["sdtype"] in LEARNED else f"made up, {source}",
        ]
        printable = column if column.isprintable() else repr(column)
        say(f"  {printable:<{max(map(len, entries))}}  {', '.join(filter(None, notes))}")


def _show(dataset: Dataset) -> None:
    schema = dataset.schema
    say(
        f"Detected columns. To change one, pass {option('type', {'TABLE.' * dataset.is_related + 'COLUMN': 'SDTYPE'})}."
    )
    for name in dataset.tables:
        _show_columns(dataset, name)
    keys = [f"{key}, {'declared' if key.is_declared else 'detected'}" for key in schema.foreign_keys]
    if keys := keys + [" = ".join(map(".".join, paths)) + ", an id without a table" for paths in schema.shared_ids]:
        say("\n  ".join(["Keys:", *keys]))
    elif dataset.is_related:
        say(f"No keys between the tables were found, so each is learned alone. {option('metadata')} can give them.")


def describe(dataset: Dataset, choices: Choices, given: Schema | None, wanted: Mapping[str, int] | None) -> None:
    """Type the cells, detect the keys and columns, and say what was found."""
    schema = dataset.schema
    if given:
        adopt(dataset, given)
    texts = {name: rows for name, rows in dataset.tables.items() if schema.tables[name].format == "csv"}
    _type_cells(dataset, (_entries_of(given) if given else {}) | choices.sdtypes(dataset), choices.decimal)
    for name, cells in texts.items():
        for each, column in schema.tables[name].columns.items():
            column.null_word = null_word(cells[each], dataset.tables[name][each])
            column.spelling = number_spelling(cells[each], dataset.tables[name][each])
    doubts, remedy = detect(dataset, choices, given, wanted), f"Mend it, or give its type with {option('type')}"
    if not (dataset.is_related or doubts):
        _find_entities(dataset, choices.person, given)
    if choices.save_metadata:
        write_json(to_metadata(schema), choices.save_metadata)
        remedy += f", or edit {choices.save_metadata} and pass it as {option('metadata')}"
    refuse_doubts(dataset, doubts, remedy)
    for name in schema.tables.keys() & (find_catalogues(dataset.with_shared_ids()) if dataset.is_related else ()):
        schema.tables[name].is_catalogue = True
    break_cycles(dataset)
    for name, table in schema.tables.items():
        if schema.statements and not (given or name in schema.references):
            empty_what_cannot_be_made_up(dataset, name)
        for each, column in table.columns.items():
            if column.type.kind == "any" and (name in schema.references or column.entry.get("sdtype") in LEARNED):
                column.type = type_of_values(dataset.tables[name][each], column.type)
    mask_real_text(dataset)
    if not given:
        _show(dataset)
    if dataset.entities:
        say(dataset.entities.summary(dataset.only_table))


def describe_alike(other: Dataset, real: Dataset, choices: Choices) -> None:
    """Other rows of the same tables, such as synthetic or held-out ones."""
    sdtypes = _entries_of(real.schema)
    for name, table in other.schema.tables.items():
        needed = [
            each for each in real.schema.tables[name].columns if real.is_related or sdtypes[name, each] in LEARNED
        ]
        for column in (each for each in needed if each not in table.columns):
            raise ValueError(f"The table {name!r} of {other.place} has no column {column!r}.")
        table.decimal = real.schema.tables[name].decimal
    _type_cells(other, sdtypes, None)
    other.schema = replace(real.schema, lone_name=other.schema.lone_name)
    empty_keys(other, choices.empty_key)
