"""The `sdv-tabddpm` command."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any

from tabddpm_onnx.core.commands import add_command, add_output_arguments, count, run

from . import evidence, synthesis


def _add_reading_arguments(parser: argparse.ArgumentParser, *, metadata: bool = True) -> None:
    group = parser.add_argument_group("reading the table")
    if metadata:
        group.add_argument("--metadata", metavar="FILE", help="SDV's metadata as JSON; detected and printed by default")
        group.add_argument("--save-metadata", metavar="FILE", help="write the metadata here, for editing")
    group.add_argument("--encoding", default="utf-8", help="of a CSV file (default: %(default)s)")
    group.add_argument(
        "--decimal", choices=(".", ","), default=".", metavar="MARK", help="a CSV file's decimal mark: . or ,"
    )


def _add_fitting_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="the real table: CSV with any usual separator, or .parquet")
    _add_reading_arguments(parser)
    group = parser.add_argument_group("fitting (the defaults need no tuning)")
    group.add_argument("--seed", type=count, help="makes the fit and its rows repeatable")
    group.add_argument("--epochs", type=count, help="passes over the table; chosen from it by default")
    group.add_argument("--max-fit-seconds", type=float, metavar="SECONDS", help="train for this long")
    group.add_argument(
        "--min-count", type=count, metavar="N", help="hide categories with under N rows, and extreme numbers"
    )
    group.add_argument(
        "--checkpoint", dest="checkpoint_path", metavar="FILE", help="keep progress here, and resume from it"
    )
    group.add_argument("--settings", metavar="FILE", help="JSON from `tune`; the other flags override it")
    group.add_argument("--recipe", choices=("default", "paper"), help="paper is TabDDPM as published")
    group.add_argument("--target-column", metavar="COLUMN", help="the paper recipe's label")
    group.add_argument("--batch-size", type=count, metavar="N", help="rows in a training step")
    group.add_argument("--layers", type=count, nargs="+", metavar="WIDTH", help="the network's layers")
    group.add_argument("--learning-rate", type=float, metavar="RATE", help="its peak value")
    group.add_argument("--train-steps", type=count, metavar="N", help="the length in steps, in place of --epochs")
    group.add_argument("--timesteps", type=count, metavar="T", help="the diffusion's noise levels")


def _add_report_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--test", metavar="FILE", help="for the report: real rows that the synthesizer never saw")
    parser.add_argument("--target", metavar="COLUMN", help="for the report: a column to train models on; needs --test")


def _add_evidence_commands(commands: Any) -> None:
    example = "sdv-tabddpm evaluate real.csv synthetic.csv --test held_out.csv --target income -o report.html"
    command = add_command(commands, evidence.evaluate, example)
    command.add_argument("real", help="the rows that the synthesizer was fitted on")
    command.add_argument("synthetic", help="its rows")
    command.add_argument("-o", "--output", required=True, help="the .html file")
    command.add_argument("--json", metavar="FILE", help="also write the figures here")
    _add_report_arguments(command)
    _add_reading_arguments(command)

    example = "sdv-tabddpm tune real.csv --target income --trials 20 --storage search.log -o settings.json"
    command = add_command(commands, evidence.tune, example)
    command.add_argument("input", help="the real table")
    command.add_argument("-o", "--output", required=True, help="the .json file for the best settings")
    command.add_argument("--target", required=True, metavar="COLUMN", help="the column that CatBoost predicts")
    command.add_argument(
        "--method", choices=("default", "paper", "smote", "tvae"), default="default", help="what to tune"
    )
    command.add_argument("--validation", metavar="FILE", help="rows to score on; a fifth of the input by default")
    command.add_argument("--trials", type=count, metavar="N", help="in all, over runs and workers (default: 50)")
    command.add_argument("--seconds", type=float, help="start no trial after this long")
    command.add_argument(
        "--storage", metavar="FILE", help="or a database URL: resume from it, or share it with workers"
    )
    command.add_argument("--samples", type=count, default=5, metavar="N", help="for each trial (default: %(default)s)")
    command.add_argument("--max-fit-seconds", type=float, metavar="SECONDS", help="the length of each trial's fit")
    _add_reading_arguments(command)

    example = "sdv-tabddpm benchmark adult.csv --target income --methods default tvae copula -o results"
    command = add_command(commands, evidence.benchmark, example)
    command.add_argument("tables", nargs="+", help="CSV or Parquet files")
    command.add_argument("-o", "--output", required=True, help="a folder for the cells, results.md and results.png")
    command.add_argument("--target", metavar="COLUMN", help="for tables with no NAME.json that names one")
    command.add_argument(
        "--methods", nargs="+", choices=evidence.METHODS, default=["default", "export", "copula", "tvae", "smote"],
        metavar="METHOD", help=f"any of {', '.join(evidence.METHODS)} (default: default export copula tvae smote)",
    )  # fmt: skip
    command.add_argument(
        "--paper-seconds", type=float, default=180.0, metavar="SECONDS", help="the paper recipe's fit (default: 180)"
    )
    _add_reading_arguments(command, metadata=False)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="sdv-tabddpm",
        description="Make synthetic tables with a diffusion model.",
        epilog="Start with: sdv-tabddpm synthesize real.csv -o synthetic.csv",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    model_help = "a file written by `sdv-tabddpm fit` or by `save`"

    command = add_command(
        commands, synthesis.synthesize, "sdv-tabddpm synthesize real.csv -o synthetic.csv --rows 10000"
    )
    _add_fitting_arguments(command)
    command.add_argument("-n", "--rows", type=count, help="how many rows; as many as the input by default")
    add_output_arguments(command)
    command.add_argument("--report", metavar="FILE", help="also write the page that `evaluate` writes")
    _add_report_arguments(command)

    command = add_command(commands, synthesis.fit, "sdv-tabddpm fit real.csv -o model.pkl")
    _add_fitting_arguments(command)
    command.add_argument("-o", "--output", required=True, help="where to save the synthesizer")

    command = add_command(commands, synthesis.sample, "sdv-tabddpm sample model.pkl --rows 10000 -o synthetic.parquet")
    command.add_argument("model", help=model_help)
    command.add_argument("-n", "--rows", type=count, required=True, help="how many rows")
    command.add_argument("--seed", type=count, help="without one, every run gives the same rows, as in SDV")
    add_output_arguments(command)

    command = add_command(commands, synthesis.export, "sdv-tabddpm export model.pkl -o model.onnx --optimize speed")
    command.add_argument("model", help=model_help)
    command.add_argument("-o", "--output", required=True, help="the .onnx file")
    command.add_argument(
        "--optimize", choices=("fidelity", "speed"), default="fidelity", help="speed trains a smaller, faster model"
    )
    _add_evidence_commands(commands)
    return run(parser, argv)
