"""The `tabddpm-onnx` command."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence

from .core import commands
from .core.io.files import STANDARD_OUTPUT, check_outputs, making_folder


def sample(arguments: argparse.Namespace) -> None:
    """Draw rows from an export, in flat memory.

    With --seed, row N is always the same row, so several machines can each draw a range with --start.
    Of related tables and sequences, the numbers count roots, and several tables are written to a folder.
    """
    from ._sampler import Sampler
    from .core.drawing.condition_text import read_conditions
    from .core.io.output import counted, format_of, paths_in, write_rows, write_tables

    sampler = Sampler(arguments.model, device=arguments.device, threads=arguments.threads)
    names = list(sampler._families.shown_columns()) if sampler._families else []
    columns = sampler._families.addresses.columns if sampler._families else sampler._table.columns
    conditions = read_conditions(arguments.condition, columns)
    chunks = sampler.stream(arguments.rows, seed=arguments.seed, start=arguments.start, conditions=conditions)
    if len(names) > 1:
        paths = paths_in(arguments.output, names, format := arguments.format or "csv")
        root = root if (root := sampler.info()["root"]) in names else names[0]
        chunks = counted(chunks, arguments.rows, quiet=arguments.quiet, size=lambda chunk: len(chunk[root]))
        with making_folder(arguments.output):
            check_outputs(list(paths.values()), [arguments.model])
            return write_tables(chunks, paths, format, raw=arguments.raw)
    format = format_of(arguments.output, arguments.format)
    if arguments.output != STANDARD_OUTPUT:
        check_outputs([arguments.output], [arguments.model])
    frames = (chunk[names[0]] for chunk in chunks) if names else chunks
    total = None if names else arguments.rows
    write_rows(counted(frames, total, quiet=arguments.quiet), arguments.output, format, raw=arguments.raw)


def info(arguments: argparse.Namespace) -> None:
    """Print what an export holds, as JSON: its columns, constraints, steps and any loss of quality."""
    from ._sampler import Sampler

    about = Sampler(arguments.model).info()
    for table in about["tables"].values() if "tables" in about else [about]:
        table["columns"] = {str(header): dtype for header, dtype in table["columns"].items()}
    print(json.dumps(about, indent=2, ensure_ascii=(sys.stdout.encoding or "").lower() != "utf-8"))


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="tabddpm-onnx", description="Sample a TabDDPM export without torch or SDV.")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")
    model_help = "a file written by `export_onnx` or `sdv-tabddpm export`"

    command = commands.add_command(
        subcommands, sample, "tabddpm-onnx sample model.onnx --rows 1000000 -o rows.parquet --seed 0"
    )
    command.add_argument("model", help=model_help)
    command.add_argument("-n", "--rows", type=commands.count, required=True, help="how many rows")
    commands.add_output_arguments(command, places="a .csv, .tsv or .parquet file, a folder for related tables")
    command.add_argument("--seed", type=commands.count, help="the same seed gives the same rows; random by default")
    command.add_argument("--start", type=commands.count, default=0, help="the first of the seed's rows to draw")
    commands.add_condition_argument(command)
    command.add_argument("--threads", type=commands.count, help="all cores by default; it does not change the rows")
    command.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="cuda needs tabddpm-onnx[gpu]")

    commands.add_command(subcommands, info, "tabddpm-onnx info model.onnx").add_argument("model", help=model_help)
    return commands.run(parser, argv)
