"""Every measure of one synthetic table, as data and as one page."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..measures import fidelity
from . import charts, closeness
from .attacks import Lineup, run_attacks, sensitive_columns
from .coding import Coding, at_most, row_hashes
from .efficiency import Task
from .identifiers import returned_identifiers
from .metrics import held_out
from .pages import FORMAT_VERSION, render, save_figures, save_page
from .sense import RealRules
from .verdict import giveaways, judge

UTILITY_ROWS = 100_000
TREND_PAIRS = 5_000  # all those of 100 columns


@dataclass(frozen=True)
class Report:
    figures: dict[str, Any]  # what `save_json` writes
    _charts: dict[str, Any] = field(repr=False)

    @property
    def verdict(self) -> str:
        sections = judge(self.figures)
        return " ".join([*(each.answer for each in sections), *(each.next_step for each in sections if each.next_step)])

    @property
    def is_poor(self) -> bool:
        return any(section.grade == "poor" for section in judge(self.figures))

    def save_json(self, path: str | os.PathLike[str]) -> None:
        save_figures(self.figures, path)

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """One page that needs no network and runs no script."""
        save_page(page_of(self), path)


def page_of(report: Report) -> str:
    figures = report.figures
    return render(
        "report.html", figures=figures, sections=judge(figures), giveaways=giveaways(figures), **report._charts
    )


def _noise(real: pd.DataFrame, fake_rows: int, categorical: list[str]) -> dict[str, float]:
    """The errors of a perfect synthesizer: those between two halves of the real rows, scaled to the sizes in hand."""
    shuffled = real.sample(frac=1, random_state=0)
    halves = shuffled.iloc[::2], shuffled.iloc[1::2]
    scale = math.sqrt((1 + len(real) / fake_rows) / 4)
    return {
        "shape": scale * fidelity.shape_error(*halves, categorical),
        "trend": scale * fidelity.trend_error(*halves, categorical, max_pairs=2_000),
    }


def utility(task: Task, rows: pd.DataFrame) -> float:
    return task.score(at_most(rows, UTILITY_ROWS), "catboost", None, seed=0)


def prepare(
    real: Any, metadata: Any, test: Any, target: Any, sensitive: Any = None, *, attacks: bool = False
) -> tuple[Coding, pd.DataFrame | None, Task | None]:
    """All that can be checked before there are synthetic rows."""
    if target is not None and test is None:
        raise ValueError("A target needs held-out rows to be scored on. Give those too, or leave it out.")
    coding = Coding(real, metadata)
    unseen = None if test is None else held_out(coding, test)
    if sensitive_columns(coding, sensitive) or attacks:
        if unseen is None:
            raise ValueError("Attacks need held-out rows as their control. Give those too.")
        Lineup.of(len(coding.real), len(unseen))
    return coding, unseen, None if target is None or unseen is None else Task(coding, target, unseen)


def evaluate(
    real: pd.DataFrame,
    synthetic: pd.DataFrame,
    metadata: Any,
    *,
    test: pd.DataFrame | None = None,
    target: Any = None,
    synthesizer: Any = None,
    sensitive: Any = None,
) -> Report:
    """Compare any synthesizer's rows with the rows that it was fitted on.

    Args:
        test: Real rows that it never saw, split off at random. Without them copying cannot be measured.
        target: A column to predict, which shows how useful the rows are for training models.
        synthesizer, sensitive: Either adds the attacks of `audit`.
    """
    coding, unseen, task = prepare(real, metadata, test, target, sensitive, attacks=synthesizer is not None)
    report = compare(coding, fake := coding(synthetic), unseen, task)
    report.figures["identifiers"] = returned_identifiers(coding.left_out, real, synthetic, test)
    if unseen is not None and (synthesizer is not None or sensitive_columns(coding, sensitive)):
        report.figures["attacks"] = run_attacks(coding, unseen, fake, sensitive, synthesizer, real, test)
    return report


def compare(
    coding: Coding,
    fake: pd.DataFrame,
    unseen: pd.DataFrame | None,
    task: Task | None,
    families: Sequence[np.ndarray] = (),
) -> Report:
    """All but the attacks, from coded rows. `families` keeps siblings in one of the detector's folds."""
    seen, categorical = coding.real, coding.categorical
    errors = fidelity.column_errors(seen, fake, categorical)
    rules = RealRules(coding)
    detection = fidelity.detect(seen, fake, categorical, blame=True, clues=rules.clues, families=families)
    privacy, distances = closeness.measure_privacy(seen, fake, unseen, categorical)
    matrices = [fidelity.association_matrix(side, categorical) for side in (seen, fake)]
    figures: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "shape": float(errors.mean()),
        "trend": fidelity.trend_error(seen, fake, categorical, TREND_PAIRS),
        "detection": detection.auc,
        **asdict(privacy),
        "real_repeats": 100 * float(row_hashes(seen).duplicated(keep=False).mean()),
        "utility": None,
        "attacks": None,
        "identifiers": {},
        "noise": _noise(seen, len(fake), categorical),
        "association_gap": float((matrices[1] - matrices[0]).abs().max(axis=None)),  # type: ignore[arg-type]
        "giveaways": detection.giveaways,
        "rules": rules.kept(fake, unseen),
        "copied_values": closeness.copied_values(seen, fake).to_dict(),
        "categorical": categorical,
        "column_errors": errors.to_dict(),
        "left_out": coding.left_out,
        "rows": {"real": len(seen), "synthetic": len(fake), "held_out": 0 if unseen is None else len(unseen)},
    }
    if task:
        scores = {"synthetic": utility(task, fake), "real": utility(task, seen)}
        figures["utility"] = {"target": task.target, "metric": task.metric, **scores}
    innocent = pd.Series(distances[1] if unseen is not None else [], dtype=float)
    drawn = {
        "histograms": [charts.column_histogram(name, coding, fake) for name in seen.columns],
        "heat_maps": charts.heat_maps(*matrices),
        "distances": charts.number_histogram("Distance to the closest training row", innocent, pd.Series(distances[0])),
    }
    return Report(figures, drawn)
