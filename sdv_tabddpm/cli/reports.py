"""The report of `evaluate` and `synthesize --report`. It needs the `evaluation` extra."""

from __future__ import annotations

import argparse
from typing import Any, TextIO

import pandas as pd

from tabddpm_onnx.core.io.progress import say, stage

from .. import evaluation

POOR_VERDICT = 3  # the exit status: 1 is an error, and 2 a bad argument


def split_for_report(real: pd.DataFrame, rows: int, arguments: argparse.Namespace) -> tuple[pd.DataFrame, Any]:
    """The rows to fit on, and those held out unless the user has others. `rows` synthetic ones will be judged."""
    coding = evaluation._load(".coding")
    if rows < coding.MIN_ROWS:
        raise ValueError(f"A report needs at least {coding.MIN_ROWS} synthetic rows, not {rows}.")
    if arguments.test:
        return real, None
    fitted_on, held_out = coding.hold_out(real)
    if len(held_out) < coding.MIN_ROWS:
        say(f"{len(real)} rows are too few to hold some out, so the report cannot measure copying.")
        return real, None
    say(f"Holding out {len(held_out):,} of {len(real):,} rows for the report. To fit on all, give others with --test.")
    return fitted_on, held_out


class Reporter:
    """Whatever is wrong apart from the synthetic rows is refused when it is made."""

    def __init__(self, real: pd.DataFrame, metadata: Any, test: Any, arguments: argparse.Namespace) -> None:
        self._real, self._metadata, self._test, self._arguments = real, metadata, test, arguments
        with stage("Preparing the report", shown=not arguments.quiet):
            self._report = evaluation._load(".report")
            self._report.prepare(
                real, metadata, test, arguments.target, arguments.sensitive, attacks=bool(arguments.audit)
            )

    def report(
        self, synthetic: pd.DataFrame, page: str, figures: str | None, *, verdict_to: TextIO, model: Any = None
    ) -> int:
        """Returns the exit status. `model` is attacked if the arguments ask for that."""
        arguments = self._arguments
        with stage("Evaluating", shown=not arguments.quiet):
            report = self._report.evaluate(
                self._real,
                synthetic,
                self._metadata,
                test=self._test,
                target=arguments.target,
                synthesizer=model if arguments.audit else None,
                sensitive=arguments.sensitive,
            )
            report.save_html(page)
            if figures:
                report.save_json(figures)
        print(report.verdict, file=verdict_to)
        is_poor = any(section.grade == "poor" for section in evaluation._load(".verdict").judge(report.figures))
        return POOR_VERDICT if is_poor and arguments.fail_on_poor else 0
