"""Measure related tables: each one alone, and for each key whether it holds and what it carries."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.families.keys import ForeignKey, Tables

from ..adapter.detection import as_metadata
from ..measures import fidelity
from ..schema.entities import Entities
from . import charts
from .chance import error_by_chance
from .coding import MIN_ROWS, Coding, as_frame, row_hashes
from .efficiency import Task
from .grading import fit_longer, lower_is_better
from .people import Side
from .related_report import Part, RelatedReport
from .related_views import Entries, Related, counts
from .report import Evaluation, Report, compare

STRONGEST_PAIRS = 5
COMMON_SHARE = 0.5  # of rows with a twin, beyond which ties make the count of clones a matter of luck
STRICT_RULE = 0.99  # among summaries, a rule that fewer families keep is an accident of arithmetic


def _evaluate_families(
    real: pd.DataFrame,
    fake: pd.DataFrame,
    test: pd.DataFrame | None,
    entries: Entries,
    families: list[np.ndarray],
    target: str | None = None,
) -> Report:
    """`families` number the rows of each side in turn."""
    coding = Coding(real, as_metadata({"columns": dict(entries)}), families[0])
    unseen = None if test is None else Side(coding, as_frame(test), coding(test, "held-out"), families[2])
    seen, made = (
        Side(coding, as_frame(real), coding.real, families[0]),
        Side(coding, as_frame(fake), coding(fake), families[1]),
    )
    return compare(seen, made, unseen, Task(coding, target, unseen.coded) if target and unseen else None, Entities())


class RelatedEvaluation:
    """Whatever is wrong apart from the synthetic rows is refused when it is made."""

    def __init__(self, real: Related, test: Tables | None, target: tuple[str, str] | None) -> None:
        self._real, self._test, self._target = real, test or {}, target
        if target and (target[0] in real.kept or target[0] not in real.codings):
            raise ValueError(f"The target's table, {target[0]!r}, is not compared: it is kept, or is too small.")
        for name in (name for name in real.codings if name not in real.kept):
            try:
                metadata = as_metadata({"columns": dict(real.entries[name])})
                Evaluation(
                    real.tables[name], metadata, self._held_out(name), self._target_in(name), entities=Entities()
                )
            except ValueError as error:
                raise ValueError(f"Table {name!r}: {error}") from error

    def _held_out(self, name: str) -> pd.DataFrame | None:
        """A table that the held-out rows share with the real ones, such as the products, has none."""
        rows = self._test.get(name)
        return None if rows is None or len(rows) < MIN_ROWS or rows.equals(self._real.tables[name]) else rows

    def _target_in(self, name: str) -> str | None:
        return self._target[1] if self._target and self._target[0] == name else None

    def _families(self, name: str, fake: Tables) -> list[np.ndarray]:
        return [self._real.families(name, side) for side in (self._real.tables, fake, self._test) if side]

    def _table(self, name: str, fake: Tables) -> Part:
        real, figures = self._real, {"real_rows": len(self._real.tables[name]), "synthetic_rows": len(fake[name])}
        if name in real.kept:
            return Part(name, "Not drawn: these are real rows, or in a catalogue what enough people share.", figures)
        if min(figures.values()) < MIN_ROWS or name not in real.codings:
            cause = "too few rows" if min(figures.values()) < MIN_ROWS else "only keys and made-up values"
            return Part(name, f"Not compared: it has {cause}.", figures)
        test, target, note = self._held_out(name), self._target_in(name), ""
        if not target and row_hashes(real.codings[name].real).duplicated(keep=False).mean() > COMMON_SHARE:
            test, note = None, "Most real rows have a twin, so nearness to one is no sign of copying."
        families = self._families(name, fake)
        report = _evaluate_families(real.tables[name], fake[name], test, real.entries[name], families, target)
        return Part(name, note, figures, report=report)

    def _cardinality(self, key: ForeignKey, fake: Tables) -> tuple[float, float, charts.BarChart]:
        sides = [pd.DataFrame({"count": counts(key, side)}, dtype=float) for side in self._real.evened(key, fake)]

        def error(left: pd.DataFrame, right: pd.DataFrame) -> float:
            return fidelity.shape_error(left, right, ()) if len(left) and len(right) else 100.0

        chance = error_by_chance(error, sides[0], self._families(key.parent, fake)[0], len(sides[1]))
        title = f"Rows of {key.child} for each row of {key.parent}"
        return error(*sides), chance, charts.number_histogram(title, sides[0]["count"], sides[1]["count"])

    def _associations(self, key: ForeignKey, fake: Tables) -> tuple[list[dict[str, Any]], float, float] | None:
        """The strongest between a parent's column and a child's, their mean gap, and that of chance."""
        real = self._real
        seen, made = real.joined(key, real.tables), real.joined(key, fake)
        if not {key.parent, key.child} <= set(real.codings) or made.shape[1] < seen.shape[1] or len(made) < MIN_ROWS:
            return None
        categorical = [f"{name}.{each}" for name in (key.parent, key.child) for each in real.codings[name].categorical]
        above = len(real.codings[key.parent].entries)
        across: Any = fidelity.association_matrix(seen, categorical).iloc[:above, above:].stack()
        pairs = list(across.abs().nlargest(STRONGEST_PAIRS).index)

        def strengths(rows: pd.DataFrame) -> np.ndarray:
            names = list(dict.fromkeys(name for pair in pairs for name in pair))
            matrix = fidelity.association_matrix(rows[names], [name for name in names if name in categorical])
            return np.array([matrix.at[pair] for pair in pairs], float)

        def gap(left: pd.DataFrame, right: pd.DataFrame) -> float:
            return float(np.abs(strengths(left) - strengths(right)).mean())

        # A parent that is drawn anew varies by chance too, and all its children with it.
        parents = key.parent_rows(real.tables[key.child], real.tables[key.parent])
        families = self._families(key.child, fake)[0] if key.parent in real.kept else parents
        listed = [
            {"parent": pair[0], "child": pair[1], "real": true, "synthetic": drawn}
            for pair, true, drawn in zip(pairs, strengths(seen).tolist(), strengths(made).tolist(), strict=True)
        ]
        return listed, gap(seen, made), error_by_chance(gap, seen, families[parents >= 0], len(made))

    def _with_children(self, key: ForeignKey, fake: Tables) -> Report | None:
        real = self._real
        if not real.heads_families(key.parent) or min(len(fake[key.parent]), len(fake[key.child])) < MIN_ROWS:
            return None
        (seen, entries), (made, _) = (real.with_children(key, side) for side in real.evened(key, fake))
        is_held = self._held_out(key.parent) is not None and self._held_out(key.child) is not None
        test = real.with_children(key, self._test)[0] if is_held else None
        report = _evaluate_families(seen, made[list(seen)], test, entries, self._families(key.parent, fake))
        report.figures["lone_values"] = {}  # the parent's own report has them
        report.figures["rules"] = [rule for rule in report.figures["rules"] if rule["real"] >= STRICT_RULE]
        return report

    def _key(self, key: ForeignKey, fake: Tables) -> Part:
        real, orphans = (
            int(key.is_orphan(side[key.child], side[key.parent]).sum()) for side in (self._real.tables, fake)
        )
        expected = 0 if key.is_declared else real * len(fake[key.child]) / len(self._real.tables[key.child])
        usual = round(expected + 3 * math.sqrt(expected))
        shares = [
            100 * float((~key.is_set(side[key.child])).sum()) / max(1, len(side[key.child]))
            for side in (self._real.tables, fake)
        ]
        error, chance, chart = self._cardinality(key, fake)
        figures: dict[str, Any] = {"orphans": orphans, "cardinality": error, "noise": {"cardinality": chance}}
        figures |= {"null_keys": dict(zip(("real", "synthetic"), shares, strict=True)), "associations": []}
        remedy = fit_longer()
        if key.parent not in self._real.kept:
            remedy += f" If {key.parent!r} is a public list, keep it with {option('reference_table', key.parent)}."
        findings = [
            lower_is_better(
                "Orphans", orphans, usual, 2 * usual, "{:,}", "Rows whose parent is missing.",
                f"Take {key.child!r} and {key.parent!r} from one sample, with this key declared, or drop those rows.",
            ),
            lower_is_better(
                "Family sizes", error, 1.5 * chance + 1, 1.5 * chance + 8, "{:.1f}%",
                f"The error in the number of children that parents have. Chance alone gives about {chance:.1f}%.",
                f"Do not rely on counts of {key.child!r} for each row of {key.parent!r}. {remedy}",
            ),
        ]  # fmt: skip
        if any(shares):
            slack = 2 + 150 / math.sqrt(len(self._real.tables[key.child]))
            meaning = (
                "The gap between the shares of rows with no parent: {:.1f}% of real rows, {:.1f}% of synthetic ones."
            )
            step = f"Check that no {option('empty_key')} names this key. Otherwise: {fit_longer()}"
            findings.append(
                lower_is_better(
                    "Null keys", abs(shares[0] - shares[1]), slack, 3 * slack, "{:.1f}%", meaning.format(*shares), step
                )
            )
        if found := self._associations(key, fake):
            figures["associations"], figures["association_gap"], noise = found
            figures["noise"]["association_gap"] = noise
            meaning = (
                f"The mean gap in the strongest associations across the key. Chance alone gives about {noise:.2f}."
            )
            step = f"Do not rely on joins of {key.child!r} with {key.parent!r}. {remedy}"
            findings.append(
                lower_is_better(
                    "Associations", found[1], 1.5 * noise + 0.03, 1.5 * noise + 0.12, "{:.2f}", meaning, step
                )
            )
        return Part(str(key), "", figures, findings, self._with_children(key, fake), chart)

    def report(self, fake: Tables) -> RelatedReport:
        tables = [self._table(name, fake) for name in self._real.tables]
        return RelatedReport(tables, [self._key(key, fake) for key in self._real.keys])
