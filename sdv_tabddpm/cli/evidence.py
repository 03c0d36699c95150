"""The commands that evaluate, tune and benchmark. They need the `evaluation` extra."""

from __future__ import annotations

import argparse
import math
import sys
from pathlib import Path

from tabddpm_onnx.core.io.files import write_json
from tabddpm_onnx.core.io.progress import stage

from .. import evaluation
from .synthesis import POOR_VERDICT, keywords

METHODS = ("default", "paper", "export", "speed-export", "copula", "tvae", "ctgan", "smote")
USUAL_METHODS = ("default", "export", "copula", "tvae", "smote")


def evaluate(arguments: argparse.Namespace) -> int:
    """Report whether any synthesizer's rows are faithful, useful and not copies.

    Give --test: without real rows that the synthesizer never saw, copying cannot be measured.
    """
    from .. import api

    report = api.evaluate(**keywords(arguments, "fail_on_poor"))
    print(report.verdict)
    return POOR_VERDICT if report.is_poor and arguments.fail_on_poor else 0


def audit(arguments: argparse.Namespace) -> int:
    """Attack a saved synthesizer, what its export would hold, and its rows, and say what leaks.

    The attacks guess who was in the real rows, and each --sensitive column. One of them fits a second model, which
    takes about as long as the first. The file is a pickle, and loading one runs code: use only files that you trust.
    """
    from .. import api

    options = keywords(arguments)
    api.Input.taken_from(dict(options)).check_files([arguments.json], [arguments.model, arguments.real, arguments.test])
    synthesizer = api.load(arguments.model, quiet=arguments.quiet)
    input = api.Input.taken_from(options | {"metadata": synthesizer.get_metadata()})
    real = input.one_table(arguments.real)
    test, synthesizer.verbose = input.alike(arguments.test, real), False
    with stage("Attacking", shown=not arguments.quiet):
        found = evaluation.audit(synthesizer, real.only_table, test=test.only_table, sensitive=arguments.sensitive)
    if arguments.json:
        found.save_json(arguments.json)
    print(found.verdict)
    return POOR_VERDICT if found.is_poor and arguments.fail_on_poor else 0


def tune(arguments: argparse.Namespace) -> None:
    """Search for the settings whose rows train the best model, without copying.

    The result is JSON for `fit --settings`, or for the constructor. The default recipe needs no tuning.
    """
    from .. import api

    input, storage_file = api.Input.taken_from(keywords(arguments)), "://" not in (arguments.storage or "://")
    input.check_files([arguments.output, storage_file and arguments.storage], [arguments.input, arguments.validation])
    real = input.one_table(arguments.input)
    validation = arguments.validation and input.alike(arguments.validation, real)
    with stage("Loading the evaluation", shown=not arguments.quiet), evaluation.needing_the_extra():
        from ..adapter.detection import metadata_of
        from ..evaluation.reporter import measured
    names = ("target", "method", "trials", "seconds", "storage", "samples", "max_fit_seconds")
    best = evaluation.tune(
        measured(real)[real.only_name],
        metadata_of(real),
        validation=measured(validation)[real.only_name] if validation else None,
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

    with evaluation.needing_the_extra():
        from ..evaluation import benchmark as cells
        from ..evaluation import rivals, summary
        from .benchmark_tables import read_benchmark_table
    if arguments.rival_seconds is not None and not (arguments.rivals and 0 < arguments.rival_seconds < math.inf):
        raise ValueError("--rival-seconds needs a number above 0, and --rivals to apply it to.")
    offered = {name: rivals.find_rival(name, taken=(*METHODS, cells.REAL)) for name in arguments.rivals}
    options = cells.MethodLimits(arguments.paper_seconds, offered, arguments.rival_seconds)
    methods = [*(arguments.methods or ()), *offered] or USUAL_METHODS
    folder, paths = Path(arguments.output), [Path(path) for path in arguments.tables]
    if len({path.stem for path in paths}) < len(paths):
        raise ValueError("Two tables have the same name, and would share their results. Rename one.")
    tables = [cells.Results(read_benchmark_table(path, **keywords(arguments)), folder, options) for path in paths]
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
