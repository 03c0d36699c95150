"""The commands that evaluate, tune and benchmark. They need the `evaluation` extra."""

from __future__ import annotations

import argparse
import math
import sys
from pathlib import Path
from typing import Any

from tabddpm_onnx.core.io.files import write_json
from tabddpm_onnx.core.io.progress import stage

from .. import evaluation
from .synthesis import POOR_VERDICT, keywords

READING = ("sheet", "table", "encoding", "decimal", "day_first", "type", "metadata", "save_metadata", "person", "quiet")
RELATED = ("reference_table", "empty_key", "drop_orphans")
METHODS = ("default", "paper", "export", "speed-export", "copula", "tvae", "ctgan", "smote")
USUAL_METHODS = ("default", "export", "copula", "tvae", "smote")


def _one_table(options: dict[str, Any], inputs: list[Any], outputs: list[Any]) -> tuple[Any, Any, Any]:
    """The rows of the first two `inputs` as the measures take them, and their metadata."""
    from .. import api
    from ..job import Job

    job = Job.of({name: options.get(name) for name in READING})
    real, given = api.read_real(inputs[0], job)
    if real.is_related:
        raise ValueError(f"{real.place} has several tables. Name one's file, or pass --table.")
    job.check(real.schema, inputs, outputs)
    api.describe_real(real, given, job)
    other = inputs[1] and api.read_alike(inputs[1], real, job)
    with stage("Loading the evaluation", shown=not job.quiet), evaluation.needing_the_extra():
        from ..adapter.detection import metadata_of
        from ..evaluation.reporter import measured
    return measured(real)[real.only_name], measured(other)[real.only_name] if other else None, metadata_of(real)


def evaluate(arguments: argparse.Namespace) -> int:
    """Report whether any synthesizer's rows are faithful, useful and not copies.

    Give --test: without the rows of people that the synthesizer never saw, copying cannot be measured.
    """
    from .. import api
    from ..job import Job

    job = Job.of(
        keywords(arguments, "real", "synthetic", "synthetic_table", "output", "json") | {"report": arguments.output}
    )
    real, given = api.read_real(arguments.real, job)
    job.check(real.schema, [arguments.real, arguments.synthetic], [arguments.json])
    api.describe_real(real, given, job)
    synthetic = api.read_alike(arguments.synthetic, real, job, arguments.synthetic_table)
    test = api.read_alike(job.test, real, job).tables if job.test else None
    with stage("Evaluating", shown=not job.quiet), evaluation.needing_the_extra():
        from ..evaluation.reporter import Reporter

        reporter = Reporter(real, test, job.target, job.sensitive, attacks=bool(job.audit), person=job.person)
        report = reporter.judge(synthetic.tables, job.audit and api.load(job.audit, quiet=True))
        report.save_html(arguments.output)
    if arguments.json:
        report.save_json(arguments.json)
    print(report.verdict)
    return POOR_VERDICT if report.is_poor and arguments.fail_on_poor else 0


def audit(arguments: argparse.Namespace) -> int:
    """Attack a saved synthesizer, what its export would hold, and its rows, and say what leaks.

    The attacks guess who was in the real rows, and each --sensitive column. They fit a second model, and take
    about twice as long as the fit. The file is a pickle, and loading one runs code: use only files that you trust.
    """
    from .. import api
    from ..job import Job

    synthesizer = api.load(arguments.model, quiet=True)
    as_fitted = {
        "metadata": synthesizer.get_metadata(),
        "decimal": arguments.decimal or getattr(synthesizer, "decimal", None),
        "person": (getattr(synthesizer, "person", None) or None) if arguments.person is None else arguments.person,
        "reference_table": arguments.reference_table or getattr(synthesizer, "reference_tables", None),
    }
    options = vars(arguments) | as_fitted
    job = Job.of({name: options.get(name) for name in (*READING, *RELATED)})
    real, given = api.read_real(arguments.real, job)
    job.check(real.schema, [arguments.real, arguments.test, arguments.model], [arguments.json])
    api.describe_real(real, given, job)
    test = api.read_alike(arguments.test, real, job)
    with stage("Attacking", shown=not arguments.quiet), evaluation.needing_the_extra():
        from ..evaluation.reporter import measured

        found = evaluation.audit(
            synthesizer, measured(real), test=measured(test), sensitive=arguments.sensitive, person=arguments.person
        )
    if arguments.json:
        found.save_json(arguments.json)
    print(found.verdict)
    return POOR_VERDICT if found.is_poor and arguments.fail_on_poor else 0


def tune(arguments: argparse.Namespace) -> None:
    """Search for the settings whose rows train the best model, without copying.

    The result is JSON for `fit --settings`, or for the constructor. The default recipe needs no tuning.
    """
    outputs = [arguments.output, None if "://" in (arguments.storage or "") else arguments.storage]
    rows, validation, metadata = _one_table(keywords(arguments), [arguments.input, arguments.validation], outputs)
    names = ("target", "method", "trials", "seconds", "storage", "samples", "max_fit_seconds", "person")
    chosen = {name: getattr(arguments, name) for name in names}
    best = evaluation.tune(rows, metadata, validation=validation, verbose=not arguments.quiet, **chosen)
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
    reading = {name: getattr(arguments, name, None) for name in READING}
    tables = [cells.Results(read_benchmark_table(path, arguments.target, **reading), folder, options) for path in paths]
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
