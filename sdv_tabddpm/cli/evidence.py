"""The commands that evaluate, tune and benchmark. They need the `evaluation` extra."""

from __future__ import annotations

import argparse
import math
import sys
from pathlib import Path

from tabddpm_onnx.core.commands import check_outputs
from tabddpm_onnx.core.io.files import write_json
from tabddpm_onnx.core.io.progress import stage

from .. import evaluation
from .related.flags import is_related
from .synthesis import _load

METHODS = ("default", "paper", "export", "speed-export", "copula", "tvae", "ctgan", "smote")
USUAL_METHODS = ("default", "export", "copula", "tvae", "smote")


def evaluate(arguments: argparse.Namespace) -> int:
    """Report whether any synthesizer's rows are faithful, useful and not copies.

    Give --test: without real rows that the synthesizer never saw, copying cannot be measured.
    """
    if is_related(arguments.real, arguments):
        from .related import commands as related

        return related.evaluate(arguments)
    from .inputs import Input, files_among
    from .reports import Reporter

    inputs = files_among(arguments.real, arguments.synthetic, arguments.test)
    check_outputs(
        [arguments.output, arguments.json, arguments.save_metadata], [*inputs, arguments.metadata, arguments.audit]
    )
    real = Input(arguments.real, arguments)
    synthetic = real.read_another(arguments.synthetic, arguments.synthetic_table).rows
    test = real.read_another(arguments.test).rows if arguments.test else None
    reporter = Reporter(real.rows, real.metadata, test, arguments)
    model = _load(arguments.audit, quiet=arguments.quiet) if arguments.audit else None
    return reporter.report(synthetic, arguments.output, arguments.json, verdict_to=sys.stdout, model=model)


def tune(arguments: argparse.Namespace) -> None:
    """Search for the settings whose rows train the best model, without copying.

    The result is JSON for `fit --settings`, or for the constructor. The default recipe needs no tuning.
    """
    from .inputs import Input, files_among

    storage_file = None if "://" in (arguments.storage or "") else arguments.storage
    inputs = [*files_among(arguments.input, arguments.validation), arguments.metadata]
    check_outputs([arguments.output, arguments.save_metadata, storage_file], inputs)
    real = Input(arguments.input, arguments)
    with stage("Loading the evaluation", shown=not arguments.quiet):
        search = evaluation.tune
    names = ("target", "method", "trials", "seconds", "storage", "samples", "max_fit_seconds")
    best = search(
        real.rows,
        real.metadata,
        validation=real.read_another(arguments.validation).rows if arguments.validation else None,
        verbose=not arguments.quiet,
        **{name: getattr(arguments, name) for name in names},
    )
    write_json(best.settings, arguments.output)
    print(f"The best of {best.trials} trials scores {best.score:.3f}, with samples of {best.rows} rows.")


def benchmark(arguments: argparse.Namespace) -> None:
    """Compare synthesizers on your tables: quality, privacy, fit time and rows a second.

    Beside NAME.csv, an optional NAME.json may hold "target" (a column), "metadata" (SDV's JSON) and
    "split" (a column of train, val and test). Without a split, a random fifth is held out.
    Run the same command again to resume. It then loads the pickles in the folder, so trust that folder.
    """
    import pandas as pd

    from .benchmark_tables import read_benchmark_table
    from .inputs import reading_of

    cells, summary, rivals = map(evaluation._load, (".benchmark", ".summary", ".rivals"))
    if arguments.rival_seconds is not None and not (arguments.rivals and 0 < arguments.rival_seconds < math.inf):
        raise ValueError("--rival-seconds needs a number above 0, and --rivals to apply it to.")
    offered = {name: rivals.find_rival(name, taken=(*METHODS, cells.REAL)) for name in arguments.rivals}
    options = cells.MethodLimits(arguments.paper_seconds, offered, arguments.rival_seconds)
    methods = [*(arguments.methods or ()), *offered] or USUAL_METHODS
    folder, paths = Path(arguments.output), [Path(path) for path in arguments.tables]
    if len({path.stem for path in paths}) < len(paths):
        raise ValueError("Two tables have the same name, and would share their results. Rename one.")
    reading = {"target": arguments.target, "reading": reading_of(arguments), "day_first": arguments.day_first}
    tables = [cells.Results(read_benchmark_table(path, **reading), folder, options) for path in paths]
    folder.mkdir(parents=True, exist_ok=True)
    finished, failures = [], []
    for results in tables:
        for method in dict.fromkeys(methods):
            if not arguments.quiet:
                print(f"{results.table.name}: {method}", file=sys.stderr, flush=True)
            try:
                finished.append(results.run(method))
            except Exception as error:  # one method's failure must not cost the others their night
                failures.append(f"{method} on {results.table.name}: {error}")
    if finished:
        summary.write_markdown(pd.DataFrame(finished), folder / "results.md")
        summary.write_csv(cells.finished_cells(folder), folder / "results.csv")
        summary.write_plot(pd.DataFrame(finished), folder / "results.png")
        print((folder / "results.md").read_text("utf-8"), end="")
    if failures:
        raise RuntimeError(f"Some cells failed. {' '.join(failures)}")
