"""The `sdv-tabddpm` command."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any

from tabddpm_onnx.core.commands import add_command, count, run

from . import evidence, flags, synthesis

MODEL_HELP = "a file written by `sdv-tabddpm fit` or by `save`"


def _add_sensitive(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--sensitive", action="append", metavar="COLUMN", help="attack this column: guess it from the others"
    )


def _add_evidence_commands(commands: Any) -> None:
    example = "sdv-tabddpm evaluate real.csv synthetic.csv --test held_out.csv --target income -o report.html"
    command = add_command(commands, evidence.evaluate, example)
    command.add_argument("real", help="the rows that the synthesizer was fitted on")
    command.add_argument("synthetic", help="its rows")
    command.add_argument("--synthetic-table", metavar="NAME", help="their table or sheet, if it is named otherwise")
    command.add_argument("-o", "--output", required=True, help="the .html file")
    command.add_argument("--json", metavar="FILE", help="also write the figures here")
    flags.add_report(command)
    command.add_argument("--audit", metavar="MODEL", help="add the attacks of `audit` on this saved synthesizer")
    _add_sensitive(command)
    flags.add_reading(command)
    flags.add_related(command)

    example = "sdv-tabddpm audit model.pkl real.csv --test held_out.csv --sensitive diagnosis"
    command = add_command(commands, evidence.audit, example)
    command.add_argument("model", help=MODEL_HELP)
    command.add_argument("real", help="the file, folder or database that it was fitted on")
    command.add_argument(
        "--test", required=True, metavar="FILE", help="the same of people that it never saw, split off at random"
    )
    _add_sensitive(command)
    command.add_argument("--json", metavar="FILE", help="also write the figures here")
    command.add_argument("--fail-on-poor", action="store_true", help="exit with status 3 if an attack clearly succeeds")
    flags.add_person(command)
    flags.add_reading(command, metadata=False)
    flags.add_related(command)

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
    flags.add_reading(command)

    example = "sdv-tabddpm benchmark adult.csv --target income --methods default tvae copula -o results"
    command = add_command(commands, evidence.benchmark, example)
    command.add_argument("tables", nargs="+", help="files that hold one table each")
    command.add_argument("-o", "--output", required=True, help="a folder for the cells, and results.md, .csv and .png")
    command.add_argument("--target", metavar="COLUMN", help="for tables with no NAME.json that names one")
    command.add_argument(
        "--methods", nargs="+", choices=evidence.METHODS, metavar="METHOD",
        help=f"any of {', '.join(evidence.METHODS)} (default, without --rivals: {' '.join(evidence.USUAL_METHODS)})",
    )  # fmt: skip
    command.add_argument("--rivals", nargs="+", default=[], metavar="NAME", help="synthesizers that plugins offer")
    command.add_argument("--rival-seconds", type=float, metavar="SECONDS", help="a limit for each rival's training")
    command.add_argument(
        "--paper-seconds", type=float, default=180.0, metavar="SECONDS", help="the paper recipe's fit (default: 180)"
    )
    flags.add_reading(command, metadata=False)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="sdv-tabddpm",
        description="Make synthetic tables with a diffusion model.",
        epilog="Start with: sdv-tabddpm synthesize real.csv -o synthetic.csv",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = add_command(
        commands, synthesis.synthesize, "sdv-tabddpm synthesize real.csv -o synthetic.csv --rows 10000"
    )
    flags.add_fitting(command)
    flags.add_rows_output(command)
    command.add_argument(
        "--report", metavar="FILE", help="a page as from `evaluate`; without --test, a fifth is held out"
    )
    flags.add_report(command)
    command.add_argument("--audit", action="store_true", help="for the report: attack the model, as `audit` does")
    _add_sensitive(command)

    command = add_command(commands, synthesis.fit, "sdv-tabddpm fit real.csv -o model.pkl")
    flags.add_fitting(command)
    command.add_argument("-o", "--output", required=True, help="where to save the synthesizer")

    command = add_command(commands, synthesis.sample, "sdv-tabddpm sample model.pkl --rows 10000 -o synthetic.parquet")
    command.add_argument("model", help=MODEL_HELP)
    command.add_argument("--seed", type=count, help="without one, every run gives the same rows, as in SDV")
    flags.add_rows_output(command)

    command = add_command(commands, synthesis.export, "sdv-tabddpm export model.pkl -o model.onnx --optimize speed")
    command.add_argument("model", help=MODEL_HELP)
    command.add_argument("-o", "--output", required=True, help="the .onnx file")
    command.add_argument(
        "--optimize", choices=("fidelity", "speed"), default="fidelity", help="speed trains a smaller, faster model"
    )
    _add_evidence_commands(commands)
    return run(parser, argv)
