"""A command's table and its metadata. SDV loads last, so that a bad file is refused at once."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from tabddpm_onnx.core.io.files import write_json
from tabddpm_onnx.core.io.progress import say, stage

from ..detect.columns import LEARNED
from ..detect.detection import Detected, as_metadata, detect
from ..io.cells import without_words
from ..io.places import place_to_read
from ..io.reading import Reading, Source, read_table
from .json_files import metadata_from, read_object, sdtypes_of

FLAGS = {"day_first": "Pass --day-first or --month-first", "decimal": "Pass --decimal . or --decimal ,"}


def files_among(*addresses: str | None) -> list[str | None]:
    return [place_to_read(address).file for address in addresses if address]


def reading_of(arguments: argparse.Namespace) -> Reading:
    return Reading(arguments.encoding, arguments.decimal, arguments.sheet, arguments.table)


def refuse_doubts(detected: Detected, remedy: str) -> None:
    problems = [
        f"Column {name!r}: {doubt}. {FLAGS.get(doubt.settled_by or '', remedy)}."
        for name, doubt in detected.doubts.items()
    ]
    if problems:
        raise ValueError(" ".join(problems[:5]))


def blank_words_among_dates(rows: pd.DataFrame, entries: dict[str, Any]) -> None:
    """In place."""
    for header in rows:
        if entries.get(str(header), {}).get("sdtype") == "datetime":
            rows[header] = without_words(rows[header])


def chosen_types(texts: Iterable[str]) -> dict[str, str]:
    chosen = {}
    for text in texts:
        # A name may hold "=", and so may a format, but an sdtype may not.
        end = min((place for each in ("=datetime:", "=id:") if (place := text.find(each)) > 0), default=text.rfind("="))
        if end < 1 or not text[end + 1 :]:
            raise ValueError(f"--type takes COLUMN=SDTYPE, such as zip=categorical, not {text!r}.")
        chosen[text[:end]] = text[end + 1 :]
    return chosen


def print_columns(table: dict[str, Any], heading: str) -> None:
    say(heading)
    width = max(map(len, table["columns"]))
    for name, entry in table["columns"].items():
        notes = [
            entry["sdtype"],
            entry.get("datetime_format") or entry.get("regex_format"),
            "primary key" if name == table.get("primary_key") else None,
            None if entry["sdtype"] in LEARNED else "made up, not learned",
        ]
        printable = name if name.isprintable() else repr(name)
        say(f"  {printable:<{width}}  {', '.join(filter(None, notes))}")


class Input:
    """The real table, read and described as the flags say."""

    def __init__(self, address: str, arguments: argparse.Namespace) -> None:
        self._arguments, self._is_shown = arguments, not arguments.quiet
        chosen, given, name, described = chosen_types(arguments.types), None, "table", None
        if arguments.metadata:
            description = read_object(arguments.metadata)
            with stage("Loading SDV", shown=self._is_shown):
                described = metadata_from(description, arguments.metadata)
            [(name, given)] = described.to_dict()["tables"].items()
        sdtypes = sdtypes_of(described) | {column: each.partition(":")[0] for column, each in chosen.items()}
        self._reading = replace(reading_of(arguments), sdtypes=sdtypes)
        self.source = self._read(address, self._reading)
        self.rows = self.source.rows
        with stage("Detecting columns", shown=self._is_shown):
            detected = detect(
                self.rows,
                chosen,
                decimal=self.source.decimal,
                day_first=arguments.day_first,
                rows=(arguments.rows or len(self.rows)) if "rows" in arguments else None,
                given=given,
            )
        if given is None and not detected.doubts:
            print_columns(detected.table, "Detected columns. To change one, pass --type COLUMN=SDTYPE.")
        self._table, self._name = detected.table, name
        if arguments.save_metadata:
            write_json(self.metadata.to_dict(), arguments.save_metadata)
        saved = f", or edit {arguments.save_metadata} and pass it as --metadata" if arguments.save_metadata else ""
        refuse_doubts(detected, f"Mend it, or give its type with --type{saved}")
        blank_words_among_dates(self.rows, self._table["columns"])

    def _read(self, address: str, reading: Reading) -> Source:
        with stage("Reading", shown=self._is_shown):
            source = read_table(address, reading)
        if source.rows.empty:
            raise ValueError(f"{source.place} has no rows.")
        return source

    @cached_property
    def metadata(self) -> Any:
        with stage("Loading SDV", shown=self._is_shown):
            return as_metadata(self._table, self._name)

    def read_another(self, address: str, name: str | None = None) -> Source:
        """More rows with the same columns. `name` is their sheet or table, if it is not the real one's."""
        sdtypes = {column: entry["sdtype"] for column, entry in self._table["columns"].items()}
        reading = replace(self._reading, sdtypes=sdtypes, decimal=self.source.decimal)
        source = self._read(
            address, replace(reading, sheet=name, table=name) if name else replace(reading, only_one_will_do=True)
        )
        blank_words_among_dates(source.rows, self._table["columns"])
        return source
