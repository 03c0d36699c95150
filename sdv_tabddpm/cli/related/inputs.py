"""A command's related tables, read and described as the flags say. SDV is not loaded, so a refusal comes at once."""

from __future__ import annotations

import argparse
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from tabddpm_onnx.core.io.files import write_json
from tabddpm_onnx.core.io.progress import say, stage

from ...detect.columns import ColumnEntry
from ...detect.detection import Detected, shared_order
from ...detect.headers import Header
from ...io.catalogs import read_tables
from ...io.folders import METADATA, read_folder
from ...io.places import place_to_read
from ...io.reading import Reading
from ...io.schemas import RelatedSource
from ..inputs import blank_words_among_dates, chosen_types, print_columns, reading_of, refuse_doubts
from .columns import describe_table, empty_what_cannot_be_made_up
from .keys import Keys, Path, blank_unset_keys, listed
from .metadata import Given, as_description, as_json, read_given


def _read(
    address: str, only: Collection[str] | None, sdtypes: Mapping[str, str], arguments: argparse.Namespace
) -> RelatedSource:
    """`sdtypes` are by TABLE.COLUMN."""

    def reading(table: str) -> Reading:
        own = {path.removeprefix(f"{table}."): each for path, each in sdtypes.items() if path.startswith(f"{table}.")}
        usual = replace(reading_of(arguments), sdtypes=own, only_one_will_do=True, may_be_empty=True)
        return replace(usual, may_be_key=lambda name: Header(name).names_an_id)

    place = place_to_read(address)
    with stage("Reading", shown=not arguments.quiet):
        if os.path.isdir(address):
            source = read_folder(address, reading, only)
        elif place.is_database:
            source = read_tables(place, only)
        else:
            os.stat(address)
            raise ValueError(f"{place} is one table. Related tables come in a database or a folder.")
    if missing := [name for name in only or () if name not in source.tables]:
        raise ValueError(f"{source.place} has no table {listed(missing)}.")
    blank_unset_keys(source)
    return source


class RelatedInput:
    """Whatever is wrong with the tables is refused when this is made."""

    def __init__(self, address: str, arguments: argparse.Namespace, scale: float = 1.0) -> None:
        self._arguments, self._scale = arguments, scale
        beside = os.path.join(address, METADATA)
        path = arguments.metadata or (beside if os.path.isfile(beside) else None)
        self.given, types = read_given(path) if path else Given(), chosen_types(arguments.types)
        sdtypes = self.given.sdtypes | {path: each.partition(":")[0] for path, each in types.items()}
        self.source = _read(address, self.given.tables or None, sdtypes, arguments)
        self.tables = self.source.tables
        if others := self.source.schema.others:
            say(f"Not learned: {listed(others)}.")
        if not any(map(len, self.tables.values())):
            raise ValueError(f"{self.source.place} has no table with rows.")
        self.given.check(self.tables)
        self.chosen = {self.column(path, "--type"): sdtype for path, sdtype in types.items()}
        self.kept = list(dict.fromkeys(self._table(name, "--reference-table") for name in arguments.reference_tables))
        self._emptied = [self.column(path, "--empty-key") for path in arguments.empty_keys]
        with stage("Detecting keys", shown=not arguments.quiet):
            self.keys = Keys(self.source, self.given, self.chosen)
            self.keys.empty(self.source, self._emptied)
            self.keys.refuse_cycles(self.kept)
            self.keys.settle_orphans(drop=arguments.drop_orphans)
        with stage("Detecting columns", shown=not arguments.quiet):
            detected = self._detect()
        self.entries: dict[str, dict[str, ColumnEntry]] = {
            name: each.table["columns"] for name, each in detected.items()
        }
        self._settle_columns(detected)
        self._print()

    def _table(self, name: str, flag: str) -> str:
        if name not in self.tables:
            raise ValueError(f"{flag} names the table {name!r}, which is not one of {listed(self.tables)}.")
        return name

    def column(self, path: str, flag: str) -> Path:
        """Either name may hold a dot."""
        if "." not in path:
            raise ValueError(f"With related tables {flag} takes TABLE.COLUMN, not {path!r}.")
        names = [name for name in self.tables if path.startswith(f"{name}.")]
        for name in names or [self._table(path.partition(".")[0], flag)]:
            if (column := path.removeprefix(f"{name}.")) in self.tables[name]:
                return name, column
        raise ValueError(f"{flag} names the column {column!r}, which the table {name!r} does not have.")

    def _describe(self, name: str, day_first: bool | None) -> Detected:
        rows = self.tables[name].drop(columns=self.keys.pointing(name))
        chosen = {column: each for (table, column), each in self.chosen.items() if table == name}
        own_keys = [self.keys.primary[name], *(key.parent_columns for key in self.keys.foreign if key.parent == name)]
        table, given = self.source.schema.tables[name], self.given.tables.get(name)
        try:
            return describe_table(name, rows, table, own_keys, chosen, given, day_first=day_first, scale=self._scale)
        except ValueError as error:
            raise ValueError(f"Table {name!r}: {error}") from error

    def _detect(self) -> dict[str, Detected]:
        """Dates that show their order in one table settle those of another."""
        detected = {name: self._describe(name, self._arguments.day_first) for name in self.tables}
        sure = {
            f"{name}.{column}": entry
            for name, each in detected.items()
            for column, entry in each.table["columns"].items()
            if column not in each.doubts
        }
        if (order := shared_order(sure)) is not None:
            detected |= {name: self._describe(name, order) for name, each in detected.items() if each.doubts}
        return detected

    def _settle_columns(self, detected: Mapping[str, Detected]) -> None:
        if self._arguments.save_metadata:
            write_json(self.description, self._arguments.save_metadata)
        for name, each in detected.items():
            rows, entries = self.tables[name], self.entries[name]
            if name in self.kept:  # its cells stay as they are, so one in doubt is a label
                entries |= {column: {"sdtype": "categorical"} for column in each.doubts}
                continue
            doubts = {f"{name}.{column}": doubt for column, doubt in each.doubts.items()}
            refuse_doubts(replace(each, doubts=doubts), "Mend it, or give its type with --type")
            blank_words_among_dates(rows, entries)
            if not self.given.path:
                unchosen = {column: entry for column, entry in entries.items() if (name, column) not in self.chosen}
                empty_what_cannot_be_made_up(name, rows, self.source.schema.tables[name], unchosen)
                entries |= unchosen

    def _print(self) -> None:
        if self.given.path:
            return say(f"Keys and columns are as {self.given.path} describes them.")
        say("Detected columns. To change one, pass --type TABLE.COLUMN=SDTYPE.")
        for name, rows in self.tables.items():
            heading = f"{name if name.isprintable() else repr(name)}, {len(rows):,} rows"
            if name in self.kept or not (len(rows) and self.entries[name]):
                say(heading + ", kept as they are" * (name in self.kept))
            else:
                print_columns({"columns": self.entries[name], "primary_key": as_json(self.keys.primary[name])}, heading)
        keys = [f"{key}, {'detected' if key in self.keys.detected else 'declared'}" for key in self.keys.foreign]
        alone = "No keys between the tables were found, so each is learned alone. --metadata can give them."
        say("\n  ".join(["Keys:", *keys]) if keys else alone)

    def entry(self, table: str, column: str, seen: tuple[Path, ...] = ()) -> ColumnEntry:
        """A foreign key's is its parent's."""
        for key in self.keys.of(table):
            if column in key.columns and (table, column) not in seen:
                return self.entry(key.parent, key.parent_columns[key.columns.index(column)], (*seen, (table, column)))
        return self.entries[table].get(column, {"sdtype": "id"})

    @property
    def description(self) -> dict[str, Any]:
        tables = {
            name: {"columns": {column: self.entry(name, column) for column in map(str, rows)}}
            | ({"primary_key": as_json(self.keys.primary[name])} if self.keys.primary[name] else {})
            for name, rows in self.tables.items()
        }
        return as_description(tables, self.keys.foreign)

    def read_another(self, address: str) -> RelatedSource:
        """Other rows of the same tables."""
        paths = [(name, column) for name, rows in self.tables.items() for column in map(str, rows)]
        source = _read(
            address, self.tables, {".".join(path): self.entry(*path)["sdtype"] for path in paths}, self._arguments
        )
        for name, column in (path for path in paths if path[1] not in source.tables[path[0]]):
            raise ValueError(f"The table {name!r} of {source.place} has no column {column!r}.")
        for name, rows in source.tables.items():
            blank_words_among_dates(rows, self.entries[name])
        self.keys.empty(source, self._emptied)
        return source
