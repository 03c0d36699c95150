"""Every measure of one synthetic table, as data and as one page."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.columns.layout import Positions

from ..detect.entities import Person
from ..measures import fidelity
from ..schema.entities import Entities
from . import charts, closeness
from .attacks import run_attacks, sensitive_columns
from .chance import Error, auc_deviation, error_by_chance
from .coding import at_most, row_hashes
from .efficiency import Task
from .identifiers import Returns
from .lineup import Lineup
from .pages import FORMAT_VERSION, render, save_figures, save_page
from .people import Population, Side, entities_in, folds_of, ranked, timeless
from .sense import RealRules
from .texts import text_figures
from .verdict import copies_rows, giveaways, judge
from .wholeness import wholeness

UTILITY_ROWS = 100_000
TREND_PAIRS = 5_000  # all those of 100 columns


@dataclass(frozen=True)
class Report:
    figures: dict[str, Any]  # what `save_json` writes
    _charts: dict[str, Any] = field(repr=False)

    @property
    def verdict(self) -> str:
        sections = judge(self.figures)
        steps = (each.next_step for each in sections if each.next_step)
        return " ".join([*(each.answer for each in sections), *steps, *self.figures["caveats"]])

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


def utility(task: Task, rows: pd.DataFrame, groups: Positions | None = None) -> float:
    rows = at_most(rows, UTILITY_ROWS)
    return task.score(rows, "catboost", None, 0, None if groups is None else groups[rows.index])


class Evaluation:
    """Of one table. Whatever is wrong apart from the synthetic rows is refused when it is made."""

    def __init__(
        self,
        real: Any,
        metadata: Any,
        test: Any,
        target: Any,
        sensitive: Any = None,
        *,
        attacks: bool = False,
        person: Person = None,
        entities: Entities | None = None,
    ) -> None:
        if target is not None and test is None:
            raise ValueError("A target needs held-out rows to be scored on. Give those too, or leave it out.")
        entities = entities_in(real, metadata, person) if entities is None else entities
        self.people = people = Population(real, metadata, test, entities)
        self._sensitive, self._scored = sensitive_columns(people.coding, sensitive), people.control or people.test
        if self._sensitive or attacks:
            Lineup.among(people)
        self.task = Task(people.coding, target, self._scored.coded) if target is not None and self._scored else None
        if person is False and (ignored := entities_in(real, metadata, None).person):
            people.caveats.append(
                f"With {option('person', False)} each row was taken for a person, though {ignored!r} repeats as people "
                "do. So this does not show whether those stay whole, or are given away."
            )

    def report(self, synthetic: Any, synthesizer: Any = None) -> Report:
        people, fake = self.people, self.people.side(synthetic)
        report = compare(people.real, fake, people.control, self.task, people.entities)
        report.figures["caveats"] = people.caveats
        if synthesizer is not None or self._sensitive:
            report.figures["attacks"] = run_attacks(people, fake.coded, self._sensitive, synthesizer)
        return report


def evaluate(
    real: pd.DataFrame,
    synthetic: pd.DataFrame,
    metadata: Any,
    *,
    test: pd.DataFrame | None = None,
    target: Any = None,
    synthesizer: Any = None,
    sensitive: Any = None,
    person: Person = None,
) -> Report:
    """Compare any synthesizer's rows with the rows that it was fitted on.

    Args:
        test: The rows of real people that it never saw, split off at random. Without them copying cannot be measured.
        target: A column to predict, which shows how useful the rows are for training models.
        synthesizer, sensitive: Either adds the attacks of `audit`.
        person: The column that tells whose each row is, or False if each row is a person. By default it is found.
    """
    evaluation = Evaluation(real, metadata, test, target, sensitive, attacks=synthesizer is not None, person=person)
    evaluation.people.warn()
    return evaluation.report(synthetic, synthesizer)


def compare(real: Side, fake: Side, test: Side | None, task: Task | None, entities: Entities) -> Report:
    """All but the attacks."""
    coding, categorical, unseen = real.coding, real.coding.categorical, test.coded if test else None
    seen, made = (coding.without_rare_labels(side.coded) for side in (real, fake))
    errors, rules, folds = fidelity.column_errors(seen, made, categorical), RealRules(coding), folds_of(real, fake)
    detection = fidelity.detect(
        timeless(seen, entities), timeless(made, entities), categorical, blame=True, clues=rules.clues, families=folds
    )
    ranks, returns = (
        (ranked(real, test, fake.coded, entities), Returns(real, fake, test, entities)) if test else (None, None)
    )
    privacy, distances = closeness.measure_privacy(real.coded, fake.coded, unseen, categorical, ranks)
    matrices = [fidelity.association_matrix(side, categorical) for side in (seen, made)]
    measures: dict[str, Error] = {
        "shape": lambda left, right: fidelity.shape_error(left, right, categorical),
        "trend": lambda left, right: fidelity.trend_error(
            left, right, categorical, max_pairs=2_000 if real.together is None else 500
        ),
    }
    deviations = ranks.deviations() if ranks else {}
    if real.has_twins:
        deviations["detection"] = auc_deviation(real.independent_rows, fake.independent_rows)
        deviations |= {"utility": 0.25 / test.independent_rows**0.5} if test else {}
    sides = {"real": real, "synthetic": fake, "held_out": test}
    figures: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "shape": float(errors.mean()),
        "trend": fidelity.trend_error(seen, made, categorical, TREND_PAIRS),
        "detection": detection.auc,
        **asdict(privacy),
        "real_repeats": 100 * float(row_hashes(real.coded).duplicated(keep=False).mean()),
        "utility": None,
        "attacks": None,
        "identifiers": returns.of_identifiers() if returns else {},
        "lone_values": returns.of_lone_values() if returns else {},
        **wholeness(entities, real, fake),
        "texts": text_figures(real, fake, test),
        "noise": {name: error_by_chance(error, seen, real.together, len(made)) for name, error in measures.items()},
        "deviations": deviations,
        "association_gap": float((matrices[1] - matrices[0]).abs().max(axis=None)),  # type: ignore[arg-type]
        "giveaways": detection.giveaways,
        "rules": rules.kept(fake.coded, unseen, fake.together),
        "copied_values": closeness.copied_values(real.coded, fake.coded, coding.people).to_dict(),
        "categorical": categorical,
        "column_errors": errors.to_dict(),
        "left_out": coding.left_out,
        "rows": {name: len(side.coded) if side else 0 for name, side in sides.items()},
        "people": entities.person and {name: side.count if side else 0 for name, side in sides.items()},
        "caveats": [],
    }
    if task:
        scores = {
            "synthetic": utility(task, fake.coded, fake.together),
            "real": utility(task, real.coded, real.together),
        }
        figures["utility"] = {"target": task.target, "metric": task.metric, **scores}
    innocent = pd.Series(distances[1] if unseen is not None else [], dtype=float)
    drawn = {
        "histograms": [charts.column_histogram(name, coding, fake.coded) for name in seen.columns],
        "examples": None if copies_rows(figures) else charts.example_rows(real, fake),
        "heat_maps": charts.heat_maps(*matrices),
        "distances": charts.number_histogram("Distance to the closest training row", innocent, pd.Series(distances[0])),
    }
    return Report(figures, drawn)
