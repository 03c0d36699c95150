"""The `tabddpm-onnx` command."""

from __future__ import annotations

import argparse
import json
from collections.abc import Hashable, Sequence
from typing import Any

from ._sampler import Sampler
from .core import commands
from .core.output import format_of, write_rows


def _conditions(sampler: Sampler, texts: list[str]) -> dict[Hashable, Any]:
    conditions: dict[Hashable, Any] = {}
    for text in texts:
        # Names and values may both hold "=", so the name is looked for among the columns.
        column = next((each for name, each in sampler._table.columns.items() if text.startswith(f"{name}=")), None)
        if column is None:
            raise ValueError(f"--condition takes COLUMN=VALUE with a column of the model, not {text!r}.")
        if column.header in conditions:
            raise ValueError(f"Column {column.header!r} has two conditions.")
        value = text[len(column.name) + 1 :]
        categories = {str(each): each for each in column.categories or () if each is not None}
        conditions[column.header] = categories.get(value, value or None)
    return conditions


def sample(arguments: argparse.Namespace) -> None:
    """Draw rows from an export, in flat memory.

    With --seed, row N is always the same row, so several machines can each draw a range with --start.
    """
    format = format_of(arguments.output, arguments.format)
    commands.check_outputs([arguments.output], [arguments.model])
    sampler = Sampler(arguments.model, device=arguments.device, threads=arguments.threads)
    conditions = _conditions(sampler, arguments.condition)
    frames = sampler.stream(arguments.rows, seed=arguments.seed, start=arguments.start, conditions=conditions)
    write_rows(frames, arguments.rows, arguments.output, format, raw=arguments.raw, quiet=arguments.quiet)


def info(arguments: argparse.Namespace) -> None:
    """Print what an export holds, as JSON: its columns, constraints, steps and any loss of quality."""
    about = Sampler(arguments.model).info()
    about["columns"] = {str(header): dtype for header, dtype in about["columns"].items()}
    print(json.dumps(about, indent=2, ensure_ascii=False))


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="tabddpm-onnx", description="Sample a TabDDPM export without torch or SDV.")
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")
    model_help = "a file written by `export_onnx` or `sdv-tabddpm export`"

    command = commands.add_command(
        subcommands, sample, "tabddpm-onnx sample model.onnx --rows 1000000 -o rows.parquet --seed 0"
    )
    command.add_argument("model", help=model_help)
    command.add_argument("-n", "--rows", type=commands.count, required=True, help="how many rows")
    commands.add_output_arguments(command)
    command.add_argument("--seed", type=commands.count, help="the same seed gives the same rows; random by default")
    command.add_argument("--start", type=commands.count, default=0, help="the first of the seed's rows to draw")
    command.add_argument(
        "--condition",
        action="append",
        default=[],
        metavar="COLUMN=VALUE",
        help="fix a column; no value asks for a null",
    )
    command.add_argument("--threads", type=commands.count, help="all cores by default; it does not change the rows")
    command.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="cuda needs tabddpm-onnx[gpu]")

    commands.add_command(subcommands, info, "tabddpm-onnx info model.onnx").add_argument("model", help=model_help)
    return commands.run(parser, argv)
