"""The commands that fit, sample and export. Each checks its arguments before it loads SDV and torch."""

from __future__ import annotations

import argparse
import os
import sys
from importlib import import_module
from typing import Any

from tabddpm_onnx.core.commands import STANDARD_OUTPUT, check_outputs
from tabddpm_onnx.core.io.files import is_same_file
from tabddpm_onnx.core.io.progress import stage

from .json_files import read_object
from .related.flags import is_related

SETTINGS = (
    *("epochs", "batch_size", "recipe", "target_column", "max_fit_seconds", "min_count", "checkpoint_path"),
    *("layers", "learning_rate", "train_steps", "timesteps", "find_rules"),
)


def _options(arguments: argparse.Namespace) -> dict[str, Any]:
    from ..model.options import Options

    options = read_object(arguments.settings, SETTINGS) if arguments.settings else {}
    flags = {name: getattr(arguments, name) for name in (*SETTINGS, "epsilon", "delta")}
    options |= {name: value for name, value in flags.items() if value is not None}
    Options(**options)  # refuses bad ones
    if arguments.epsilon is None and arguments.public:
        raise ValueError("--public belongs to a differentially private fit. Add --epsilon.")
    if arguments.epsilon is not None and arguments.settings:
        raise ValueError("`tune` finds --settings on the real rows, outside the guarantee of --epsilon. Leave it out.")
    return options


def _check_files_of_a_fit(
    arguments: argparse.Namespace, options: dict[str, Any], outputs: list[str | None], tables: list[str | None]
) -> None:
    given = [arguments.metadata, arguments.settings, arguments.constraints, arguments.public]
    check_outputs([*outputs, arguments.save_metadata, options.get("checkpoint_path")], [*tables, *given])
    for path in filter(None, given):
        os.stat(path)


def _read_input(arguments: argparse.Namespace, options: dict[str, Any]) -> Any:
    """A private one adds what is public to `options`."""
    from .inputs import Input
    from .private_input import PrivateInput

    if arguments.epsilon is None:
        return Input(arguments.input, arguments)
    real = PrivateInput(arguments.input, arguments)
    options["public"] = real.public
    return real


def _load(path: str, *, quiet: bool) -> Any:
    os.stat(path)
    with stage("Loading", shown=not quiet):
        from sdv.utils import load_synthesizer

        from .. import TabDDPMSynthesizer

        try:
            synthesizer = load_synthesizer(path)
        except OSError:
            raise
        except Exception as error:  # unpickling can fail in any way
            hint = " To sample an export, use `tabddpm-onnx sample`." if path.endswith(".onnx") else ""
            raise ValueError(f"Cannot load {path} as a saved synthesizer: {str(error).rstrip('.')}.{hint}") from error
    if not isinstance(synthesizer, TabDDPMSynthesizer):
        raise ValueError(f"{path} holds a {type(synthesizer).__name__}, not a TabDDPMSynthesizer.")
    return synthesizer


def _place_of_rows(arguments: argparse.Namespace) -> tuple[Any, str | None]:
    """Where the rows go, and its file if it has one."""
    from ..io.places import place_to_write

    place = place_to_write(arguments.output, arguments.format)
    if arguments.replace and not place.is_database:
        raise ValueError("--replace is for a table in a database. A file is replaced without it.")
    return place, None if place.address == STANDARD_OUTPUT else place.file


def synthesize(arguments: argparse.Namespace) -> int:
    """Learn a table and write synthetic rows, in one go."""
    if not arguments.report and (arguments.test or arguments.target or arguments.fail_on_poor):
        raise ValueError("--test, --target and --fail-on-poor are for the report. Add --report FILE.")
    if not arguments.report and (arguments.audit or arguments.sensitive):
        raise ValueError("--audit and --sensitive are for the report. Add --report FILE.")
    if arguments.report and arguments.condition:
        raise ValueError("A report compares with all real rows, so it cannot judge rows made with --condition.")
    if arguments.report and arguments.epsilon is not None:
        raise ValueError(
            "A report shows the real rows, outside the guarantee of --epsilon. For your own eyes, run `evaluate`."
        )
    if is_related(arguments.input, arguments):
        from .related import commands as related

        return related.synthesize(arguments, _options(arguments))
    import pandas as pd

    from tabddpm_onnx.core.drawing.condition_text import column_of

    from ..io.writing import Destination
    from .inputs import files_among
    from .reports import Reporter, split_for_report

    options, (place, file) = _options(arguments), _place_of_rows(arguments)
    tables = files_among(arguments.input, arguments.test)
    if file and place.is_database and arguments.output_table:
        # A database may get another table beside the one that is read. `Destination.check` compares the tables.
        tables = [each for each in tables if not (each and is_same_file(each, file) and _is_database(each))]
    _check_files_of_a_fit(arguments, options, [file, arguments.report], tables)
    real = _read_input(arguments, options)
    sources = [real.source, *([real.read_another(arguments.test)] if arguments.test else [])]
    is_secret = arguments.epsilon is not None  # the number of real rows
    rows = arguments.rows if arguments.rows is not None else 0 if is_secret else len(real.rows)
    name = arguments.output_table or real.source.name or arguments.table
    destination = Destination(place, name, arguments.replace, arguments.raw)
    destination.check(rows, sources)
    for condition in arguments.condition:
        column_of(condition, map(str, real.rows))
    fitted_on, reporter = real.rows, None
    if arguments.report:
        fitted_on, held_out = split_for_report(real.rows, rows, arguments)
        reporter = Reporter(fitted_on, real.metadata, sources[1].rows if arguments.test else held_out, arguments)

    from .drawing import checked_conditions, draw_into
    from .fits import Fit

    fit = Fit(fitted_on, real.metadata, options, arguments)
    if is_secret and arguments.rows is None:
        destination.check(rows := fit.noisy_count, sources)
    conditions = checked_conditions(fit.synthesizer, arguments.condition)
    with fit.finished() as synthesizer:
        keep = len(fitted_on) if reporter else 0
        kept = draw_into(destination, synthesizer, rows, conditions, quiet=arguments.quiet, keep=keep)
        if not reporter:
            return 0
        return reporter.report(pd.concat(kept), arguments.report, None, verdict_to=sys.stderr, model=synthesizer)


def _is_database(path: str) -> bool:
    from ..io.places import place_to_read

    return place_to_read(path).is_database


def fit(arguments: argparse.Namespace) -> None:
    """Learn a table and save the synthesizer, for `sample`, `export` or SDV's load_synthesizer."""
    from .inputs import files_among

    options = _options(arguments)
    _check_files_of_a_fit(arguments, options, [arguments.output], files_among(arguments.input))
    real = _read_input(arguments, options)

    from .fits import Fit

    with Fit(real.rows, real.metadata, options, arguments).finished(f"{arguments.output}.interrupted") as synthesizer:
        synthesizer.save(arguments.output)


def sample(arguments: argparse.Namespace) -> None:
    """Draw rows from a saved synthesizer.

    The file is a pickle, and loading one runs code: use only files that you trust.
    """
    from ..io.writing import Destination

    place, file = _place_of_rows(arguments)
    check_outputs([file], [arguments.model])
    destination = Destination(place, arguments.output_table, arguments.replace, arguments.raw)
    destination.check(arguments.rows)
    synthesizer = _load(arguments.model, quiet=arguments.quiet)

    from ..adapter.access import start_sampling
    from .drawing import checked_conditions, draw_into

    start_sampling(synthesizer, arguments.seed)
    conditions = checked_conditions(synthesizer, arguments.condition)
    draw_into(destination, synthesizer, arguments.rows, conditions, quiet=arguments.quiet)


def export(arguments: argparse.Namespace) -> None:
    """Turn a saved synthesizer into one .onnx file, which `tabddpm-onnx` samples without torch or SDV."""
    check_outputs([arguments.output], [arguments.model])
    synthesizer = _load(arguments.model, quiet=arguments.quiet)
    synthesizer.verbose = not arguments.quiet
    with stage("Loading the exporter", shown=not arguments.quiet):
        import_module("..storage.export", __package__)
    synthesizer.export_onnx(arguments.output, optimize=arguments.optimize)
