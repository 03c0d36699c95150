"""The `tabddpm-onnx` command."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence

from .core import commands


def sample(arguments: argparse.Namespace) -> None:
    """Draw rows from an export, in flat memory.

    With --seed, row N is always the same row, so several machines can each draw a range with --start.
    """
    from ._sampler import Sampler
    from .core.condition_flags import read_conditions
    from .core.output import counted, format_of, write_rows

    format = format_of(arguments.output, arguments.format)
    if arguments.output != commands.STANDARD_OUTPUT:
        commands.check_outputs([arguments.output], [arguments.model])
    sampler = Sampler(arguments.model, device=arguments.device, threads=arguments.threads)
    conditions = read_conditions(arguments.condition, sampler._table.columns)
    frames = sampler.stream(arguments.rows, seed=arguments.seed, start=arguments.start, conditions=conditions)
    write_rows(counted(frames, arguments.rows, quiet=arguments.quiet), arguments.output, format, raw=arguments.raw)


def info(arguments: argparse.Namespace) -> None:
    """Print what an export holds, as JSON: its columns, constraints, steps and any loss of quality."""
    from ._sampler import Sampler

    about = Sampler(arguments.model).info()
    about["columns"] = {str(header): dtype for header, dtype in about["columns"].items()}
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
    commands.add_output_arguments(command)
    command.add_argument("--seed", type=commands.count, help="the same seed gives the same rows; random by default")
    command.add_argument("--start", type=commands.count, default=0, help="the first of the seed's rows to draw")
    commands.add_condition_argument(command)
    command.add_argument("--threads", type=commands.count, help="all cores by default; it does not change the rows")
    command.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="cuda needs tabddpm-onnx[gpu]")

    commands.add_command(subcommands, info, "tabddpm-onnx info model.onnx").add_argument("model", help=model_help)
    return commands.run(parser, argv)
