"""The flags for related tables, and whether a command was given such tables."""

from __future__ import annotations

import argparse
import math
import os

FOR_RELATED = {
    "scale": "--scale",
    "reference_tables": "--reference-table",
    "empty_keys": "--empty-key",
    "drop_orphans": "--drop-orphans",
}


def _scale(text: str) -> float:
    if not 0 < (scale := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"expected a number above 0 such as 0.5, not {text!r}")
    return scale


def add_related(parser: argparse.ArgumentParser, *, scale: bool) -> None:
    group = parser.add_argument_group("related tables (a database without --table, or a folder of files)")
    if scale:
        group.add_argument("--scale", type=_scale, metavar="TIMES", help="the copy's size; 1 by default")
    group.add_argument(
        "--reference-table", dest="reference_tables", action="append", default=[], metavar="NAME",
        help="a table whose real rows the copy keeps, such as a list of countries",
    )  # fmt: skip
    group.add_argument(
        "--empty-key", dest="empty_keys", action="append", default=[], metavar="TABLE.COLUMN",
        help="leave a foreign key null, to break a cycle",
    )  # fmt: skip
    group.add_argument("--drop-orphans", action="store_true", help="leave out real rows whose parent is missing")


def is_related(address: str, arguments: argparse.Namespace) -> bool:
    from ...io.catalogs import names_in
    from ...io.folders import holds_tables
    from ...io.places import place_to_read

    place = place_to_read(address)
    if os.path.isdir(address):
        if holds_tables(address):
            return True
    elif place.is_database and not arguments.table and len(names_in(place)) > 1:
        return True
    for flag in (flag for name, flag in FOR_RELATED.items() if getattr(arguments, name, None)):
        raise ValueError(f"{flag} is for related tables, and only one table of {place} is read.")
    return False
