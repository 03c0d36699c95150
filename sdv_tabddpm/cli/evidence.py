"""The commands that evaluate, tune and benchmark. They need the `evaluation` extra."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tabddpm_onnx.core.commands import check_outputs
from tabddpm_onnx.core.files import replacing

from .. import evaluation

METHODS = ("default", "paper", "export", "speed-export", "copula", "tvae", "ctgan", "smote")


def reporter(real: Any, metadata: Any, arguments: argparse.Namespace) -> Callable[[Any], Any]:
    """A function from synthetic rows to their report. Whatever is wrong with the rest is refused now."""
    from .inputs import read_rows

    report = evaluation._load(".report")
    test = read_rows(arguments.test, arguments, metadata) if arguments.test else None
    report.prepare(real, metadata, test, arguments.target)
    return lambda synthetic: report.evaluate(real, synthetic, metadata, test=test, target=arguments.target)


def evaluate(arguments: argparse.Namespace) -> None:
    """Report whether any synthesizer's rows are faithful, useful and not copies.

    Give --test: without real rows that the synthesizer never saw, copying cannot be measured.
    """
    from .inputs import read_input, read_rows

    inputs = [arguments.real, arguments.synthetic, arguments.test, arguments.metadata]
    check_outputs([arguments.output, arguments.json, arguments.save_metadata], inputs)
    real, metadata = read_input(arguments.real, arguments)
    report = reporter(real, metadata, arguments)(read_rows(arguments.synthetic, arguments, metadata))
    report.save_html(arguments.output)
    if arguments.json:
        report.save_json(arguments.json)
    print(report.verdict)


def tune(arguments: argparse.Namespace) -> None:
    """Search for the settings whose rows train the best model, without copying.

    The result is JSON for `fit --settings`, or for the constructor. The default recipe needs no tuning.
    """
    from .inputs import read_input, read_rows

    storage_file = None if "://" in (arguments.storage or "") else arguments.storage
    inputs = [arguments.input, arguments.validation, arguments.metadata]
    check_outputs([arguments.output, arguments.save_metadata, storage_file], inputs)
    search = evaluation.tune
    real, metadata = read_input(arguments.input, arguments)
    names = ("target", "method", "trials", "seconds", "storage", "samples", "max_fit_seconds")
    best = search(
        real,
        metadata,
        validation=read_rows(arguments.validation, arguments, metadata) if arguments.validation else None,
        verbose=not arguments.quiet,
        **{name: getattr(arguments, name) for name in names},
    )
    with replacing(arguments.output) as scratch:
        scratch.write_text(json.dumps(best.settings, indent=2) + "\n", "utf-8")
    print(f"The best of {best.trials} trials scores {best.score:.3f}, with samples of {best.rows} rows.")


def benchmark(arguments: argparse.Namespace) -> None:
    """Compare synthesizers on your tables: quality, privacy, fit time and rows a second.

    Beside NAME.csv, an optional NAME.json may hold "target" (a column), "metadata" (SDV's JSON) and
    "split" (a column of train, val and test). Without a split, a random fifth is held out.
    Run the same command again to resume. It then loads the pickles in the folder, so trust that folder.
    """
    import pandas as pd

    from .benchmark_tables import read_benchmark_table

    results_of, summary = evaluation._load(".benchmark").Results, evaluation._load(".summary")
    folder, paths = Path(arguments.output), [Path(path) for path in arguments.tables]
    if len({path.stem for path in paths}) < len(paths):
        raise ValueError("Two tables have the same name, and would share their results. Rename one.")
    reading = {"target": arguments.target, "encoding": arguments.encoding, "decimal": arguments.decimal}
    tables = [results_of(read_benchmark_table(path, **reading), folder, arguments.paper_seconds) for path in paths]
    folder.mkdir(parents=True, exist_ok=True)
    finished, failures = [], []
    for results in tables:
        for method in dict.fromkeys(arguments.methods):
            if not arguments.quiet:
                print(f"{results.table.name}: {method}", file=sys.stderr, flush=True)
            try:
                finished.append(results.run(method))
            except Exception as error:  # one method's failure must not cost the others their night
                failures.append(f"{method} on {results.table.name}: {error}")
    if finished:
        summary.write_markdown(pd.DataFrame(finished), folder / "results.md")
        summary.write_plot(pd.DataFrame(finished), folder / "results.png")
        print((folder / "results.md").read_text("utf-8"), end="")
    if failures:
        raise RuntimeError(f"Some cells failed. {' '.join(failures)}")
