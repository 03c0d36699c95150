"""`synthesize` and `evaluate` on related tables."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TextIO

from tabddpm_onnx.core.commands import STANDARD_OUTPUT, check_outputs, describe_error
from tabddpm_onnx.core.io.progress import say, stage

from ... import evaluation
from ...io.copies import DatabaseCopy
from ...io.folders import FolderCopy
from ...io.places import DATABASES, Place, place_to_write
from ...io.schemas import RelatedSource
from ...table.foreign_keys import Tables
from ..inputs import files_among
from ..reports import POOR_VERDICT
from ..rescue import private_path, rescuing
from .inputs import RelatedInput
from .keys import listed
from .rows import Learnable

SMALL_TABLE = 100  # rows: few to learn from, and likely a list of codes
FOR_ONE_TABLE = {
    "epsilon": "--epsilon is for one table: its guarantee covers a row, and here a person has many",
    "rows": "--rows is for one table. Give the size of related tables with --scale",
    "condition": "--condition is for one table",
    "output_table": "--output-table is for one table: related ones keep their names",
    "synthetic_table": "--synthetic-table is for one table: related ones have the real ones' names",
    "target_column": "--target-column is for one table",
    "audit": "--audit is for one table",
    "sensitive": "--sensitive is for one table",
    "table": "--table is for a database, and this is a folder",
}


def _refuse_flags(given: Mapping[str, Any], address: str) -> None:
    for name, problem in FOR_ONE_TABLE.items():
        if (value := given.get(name)) is not False and value not in (None, []):
            one = "name its file" if os.path.isdir(address) else "pass --table"
            raise ValueError(f"{problem}. To read one table alone, {one}.")


def _files_read(arguments: argparse.Namespace, *addresses: str | None) -> list[str | None]:
    folders = [Path(address) for address in addresses if address and os.path.isdir(address)]
    inside = [str(path) for folder in folders for path in folder.iterdir() if path.suffix != ".html"]
    return [*files_among(*addresses), *inside, arguments.metadata]


def _place_of_copy(arguments: argparse.Namespace) -> Place | None:
    """None for a folder."""
    output, format = arguments.output, arguments.format
    is_folder = os.path.isdir(output) or output.endswith(("/", os.sep)) or not Path(output).suffix
    if "://" not in output and format not in DATABASES and is_folder and output != STANDARD_OUTPUT:
        return None
    if not (place := place_to_write(output, format)).is_database:
        raise ValueError(
            f"Related tables cannot go to {place}, which holds one. Name a database or a folder, such as copy.db or "
            "copy/, or read one table with --table."
        )
    return place


class _Reporter:
    def __init__(self, real: RelatedInput, test: Tables | None, arguments: argparse.Namespace, *, hold_out: bool):
        self._arguments, self.fitted_on = arguments, real.tables
        with stage("Preparing the report", shown=not arguments.quiet):
            keys = real.keys.learned(real.kept)
            view = evaluation._load(".related_views").Related
            whole = view(real.tables, real.entries, keys, real.kept)
            if hold_out and whole.roots:
                self.fitted_on, test = whole.split()
                say(f"Holding out a fifth of {listed(whole.roots)} for the report, with all that descends from them.")
            elif hold_out:
                say("There are too few families to hold some out, so the report cannot measure copying.")
            target = real.column(arguments.target, "--target") if arguments.target else None
            seen = view(self.fitted_on, real.entries, keys, real.kept)
            self._evaluation = evaluation._load(".related").RelatedEvaluation(seen, test, target)

    def report(self, synthetic: Tables, page: str, figures: str | None, *, verdict_to: TextIO) -> int:
        with stage("Evaluating", shown=not self._arguments.quiet):
            report = self._evaluation.report(synthetic)
            report.save_html(page)
            if figures:
                report.save_json(figures)
        print(report.verdict, file=verdict_to)
        return POOR_VERDICT if report.is_poor and self._arguments.fail_on_poor else 0


def _saved_aside(name: str, save: Callable[[Path], object]) -> str:
    try:
        save(path := private_path(name))
    except (OSError, ValueError) as error:
        return f"The fit's result could not be saved either ({describe_error(error)})."
    return f"The output is not written, and the fit's result is saved as {path}."


def _checked_copy(
    place: Place | None, real: RelatedInput, others: list[RelatedSource], arguments: argparse.Namespace
) -> DatabaseCopy | FolderCopy:
    folder, replace = Path(arguments.output), arguments.replace
    copy = (
        DatabaseCopy(place, real.source, replace)
        if place
        else FolderCopy(folder, real.source, replace, real.description, arguments.format, arguments.raw)
    )
    copy.check(*others)
    return copy


def _suggest_reference_tables(real: RelatedInput) -> None:
    keys = real.keys.learned(real.kept)
    children = {key.child for key in keys} - {key.parent for key in keys}
    small = [name for name, rows in real.tables.items() if 0 < len(rows) < SMALL_TABLE and name not in children]
    dated = [key.parent for key in keys if real.entry(key.parent, key.parent_columns[0])["sdtype"] == "datetime"]
    if names := [name for name in dict.fromkeys([*small, *dated]) if name not in real.kept]:
        say(f"If {listed(names)} only list(s) codes or dates, --reference-table NAME keeps the real rows.")


def synthesize(arguments: argparse.Namespace, options: dict[str, Any]) -> int:
    _refuse_flags(vars(arguments) | options, arguments.input)
    place, scale = _place_of_copy(arguments), arguments.scale or 1.0
    outputs = [place.file if place else None, arguments.report, arguments.save_metadata]
    given = [arguments.settings, arguments.constraints]
    check_outputs(outputs, [*_files_read(arguments, arguments.input, arguments.test), *given])
    real = RelatedInput(arguments.input, arguments, scale)
    others = [real.read_another(arguments.test)] if arguments.test else []
    copy, learnable = _checked_copy(place, real, others, arguments), Learnable(real)
    _suggest_reference_tables(real)
    reporter = None
    if arguments.report:
        reporter = _Reporter(real, others[0].tables if others else None, arguments, hold_out=not others)

    from .fits import draw, fit

    synthesizer = fit(learnable, reporter.fitted_on if reporter else real.tables, options, arguments)
    with rescuing(lambda: _saved_aside("model.pkl", synthesizer.save)):
        tables = learnable.restored(draw(synthesizer, real.tables, scale, arguments.seed))

    def as_files(folder: Path) -> None:
        FolderCopy(folder, real.source, False, real.description, "csv").write(tables)

    with rescuing(lambda: _saved_aside("tables", as_files)), stage("Writing", shown=not arguments.quiet):
        written = copy.write(tables)
    return reporter.report(written, arguments.report, None, verdict_to=sys.stderr) if reporter else 0


def evaluate(arguments: argparse.Namespace) -> int:
    _refuse_flags(vars(arguments), arguments.real)
    inputs = _files_read(arguments, arguments.real, arguments.synthetic, arguments.test)
    check_outputs([arguments.output, arguments.json, arguments.save_metadata], inputs)
    real = RelatedInput(arguments.real, arguments)
    synthetic = real.read_another(arguments.synthetic).tables
    test = real.read_another(arguments.test).tables if arguments.test else None
    reporter = _Reporter(real, test, arguments, hold_out=False)
    return reporter.report(synthetic, arguments.output, arguments.json, verdict_to=sys.stdout)
