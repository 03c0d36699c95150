"""The flags that several commands share."""

from __future__ import annotations

import argparse

from tabddpm_onnx.core.commands import add_condition_argument, add_output_arguments, count

TABLE_HELP = (
    "CSV with any usual separator, Parquet, a workbook, a folder of those, a SQLite or DuckDB file, or a database URL"
)


def add_person(parser: argparse._ActionsContainer) -> None:
    people = parser.add_mutually_exclusive_group()
    people.add_argument(
        "--person", metavar="COLUMN", help="whose each row is; found by default, but never with --epsilon"
    )
    people.add_argument(
        "--no-person", dest="person", action="store_const", const=False, help="take each row for a person"
    )


def add_reading(parser: argparse.ArgumentParser, *, metadata: bool = True) -> None:
    group = parser.add_argument_group("reading the table")
    group.add_argument("--sheet", metavar="NAME", help="of a workbook that has several")
    group.add_argument("--table", metavar="NAME", help="of a database that has several")
    group.add_argument("--encoding", default="utf-8", help="of a CSV file (default: %(default)s)")
    group.add_argument(
        "--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, if 1,234 leaves it open"
    )
    order = group.add_mutually_exclusive_group()
    order.add_argument("--day-first", action="store_const", const=True, help="read 01/02/2024 as 1 February")
    order.add_argument("--month-first", dest="day_first", action="store_const", const=False, help="or as January 2")
    if metadata:
        group.add_argument(
            "--type", action="append", default=[], metavar="COLUMN=SDTYPE",
            help="override a column's type: numerical, categorical, datetime[:FORMAT], id[:REGEX], name, email, "
            "unknown (made up), or any other of SDV's",
        )  # fmt: skip
        add_person(group)
        group.add_argument("--metadata", metavar="FILE", help="SDV's metadata as JSON; detected and printed by default")
        group.add_argument("--save-metadata", metavar="FILE", help="write the metadata here, for editing")


def add_related(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("related tables (a database without --table, or a folder of files)")
    group.add_argument(
        "--reference-table", action="append", metavar="NAME",
        help="a table whose real rows the copy keeps, such as a list of countries",
    )  # fmt: skip
    group.add_argument(
        "--empty-key", action="append", metavar="TABLE.COLUMN", help="leave a key null, to break a cycle"
    )
    group.add_argument("--drop-orphans", action="store_true", help="leave out real rows whose parent is missing")


def add_fitting(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help=f"the real tables: {TABLE_HELP}")
    parser.add_argument("--constraints", metavar="FILE", help="SDV's constraints, as its get_constraints writes them")
    add_reading(parser)
    add_related(parser)
    group = parser.add_argument_group("fitting (the defaults need no tuning)")
    group.add_argument("--seed", type=count, help="makes the fit and its rows repeatable")
    group.add_argument("--locale", help="of made-up names and addresses, such as de_DE; detected by default")
    group.add_argument("--epochs", type=count, help="passes over the table; chosen from it by default")
    group.add_argument("--max-fit-seconds", type=float, metavar="SECONDS", help="train for this long")
    group.add_argument(
        "--min-count", type=count, metavar="N", help="hide what under N people share (default: 5); 1 keeps it"
    )
    group.add_argument("--checkpoint", metavar="FILE", help="keep progress here, and resume from it")
    group.add_argument("--settings", metavar="FILE", help="JSON from `tune`; the other flags override it")
    group.add_argument("--recipe", choices=("default", "paper"), help="paper is TabDDPM as published")
    group.add_argument("--target-column", metavar="COLUMN", help="the paper recipe's label")
    group.add_argument("--batch-size", type=count, metavar="N", help="rows in a training step")
    group.add_argument("--layers", type=count, nargs="+", metavar="WIDTH", help="the network's layers")
    group.add_argument("--learning-rate", type=float, metavar="RATE", help="its peak value")
    group.add_argument("--train-steps", type=count, metavar="N", help="the length in steps, in place of --epochs")
    group.add_argument("--timesteps", type=count, metavar="T", help="the diffusion's noise levels")
    group.add_argument(
        "--no-find-rules", dest="find_rules", action="store_const", const=False,
        help="do not look for rules, such as sums and opening hours, for the rows to keep",
    )  # fmt: skip
    group = parser.add_argument_group("differential privacy (needs the privacy extra, and every column's type)")
    group.add_argument(
        "--epsilon", type=float, help="the budget, such as 1, for each row or --person; each fit spends it again"
    )
    group.add_argument("--delta", type=float, help="well under one over the number of rows (default: 1e-6)")
    group.add_argument(
        "--max-rows-per-person", type=count, metavar="N",
        help="how many rows of each --person are learned; the noise grows in step (default: 1)",
    )  # fmt: skip
    group.add_argument(
        "--public", metavar="FILE", help='JSON of what need not be paid for: {"age": [16, 100], "sex": ["F", "M"]}'
    )


def add_rows_output(parser: argparse.ArgumentParser) -> None:
    formats = ("csv", "tsv", "parquet", "xlsx", "sqlite", "duckdb")
    add_output_arguments(
        parser, formats, "a .csv, .tsv, .parquet, .xlsx, .sqlite or .duckdb file, a folder, a database URL"
    )
    parser.add_argument(
        "-n", "--rows", type=count, help="how many rows of one table; `synthesize` has the input's by default"
    )
    parser.add_argument("--scale", type=float, metavar="TIMES", help="the copy's size, as a multiple of the real one's")
    parser.add_argument("--output-table", metavar="NAME", help="the table or sheet to write")
    parser.add_argument(
        "--replace", action="store_true", help="replace tables of those names in a database or a folder"
    )
    add_condition_argument(parser)


def add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--test", metavar="FILE", help="for the report: real rows that the synthesizer never saw")
    parser.add_argument("--target", metavar="COLUMN", help="for the report: a column to train models on")
    parser.add_argument("--fail-on-poor", action="store_true", help="exit with status 3 if the verdict is poor")
