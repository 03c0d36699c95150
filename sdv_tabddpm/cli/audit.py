"""The command that attacks a saved synthesizer. It needs the `evaluation` extra."""

from __future__ import annotations

import argparse
from dataclasses import replace

from tabddpm_onnx.core.commands import check_outputs
from tabddpm_onnx.core.io.progress import stage

from .. import evaluation
from .synthesis import _load


def audit(arguments: argparse.Namespace) -> int:
    """Attack a saved synthesizer, what its export would hold, and its rows, and say what leaks.

    The attacks guess who was in the real rows, and each --sensitive column. One of them fits a second model, which
    takes about as long as the first. The file is a pickle, and loading one runs code: use only files that you trust.
    """
    from ..io.reading import read_table
    from .inputs import blank_words_among_dates, files_among, reading_of
    from .json_files import sdtypes_of
    from .reports import POOR_VERDICT

    check_outputs([arguments.json], [arguments.model, *files_among(arguments.real, arguments.test)])
    synthesizer = _load(arguments.model, quiet=arguments.quiet)
    metadata = synthesizer.get_metadata()
    reading = replace(reading_of(arguments), sdtypes=sdtypes_of(metadata))
    with stage("Reading", shown=not arguments.quiet):
        real = read_table(arguments.real, reading)
        test = read_table(arguments.test, replace(reading, decimal=real.decimal, only_one_will_do=True))
    for source in (real, test):
        blank_words_among_dates(source.rows, next(iter(metadata.tables.values())).columns)
    synthesizer.verbose = False
    with stage("Attacking", shown=not arguments.quiet):
        found = evaluation.audit(synthesizer, real.rows, test=test.rows, sensitive=arguments.sensitive)
    if arguments.json:
        found.save_json(arguments.json)
    print(found.verdict)
    is_poor = evaluation._load(".verdict").withstands(found.figures).grade == "poor"
    return POOR_VERDICT if is_poor and arguments.fail_on_poor else 0
