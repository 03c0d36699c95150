"""The report on related tables: a part for each table and each key, as a verdict, JSON and one page."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any

from . import charts
from .grading import WORST_FIRST, Finding, Grade, Section
from .pages import FORMAT_VERSION, render, save_figures, save_page
from .report import Report, page_of
from .verdict import judge, withstands


@dataclass(frozen=True)
class Part:
    """A table or a key."""

    name: str
    note: str
    figures: dict[str, Any]
    findings: list[Finding] = field(default_factory=list)
    report: Report | None = None
    chart: charts.BarChart | None = None

    @property
    def sections(self) -> list[Section]:
        """Those that could be measured."""
        return [each for each in judge(self.report.figures) if each.grade != "unknown"] if self.report else []

    @property
    def grade(self) -> Grade:
        grades = [*(each.grade for each in self.findings), *(each.grade for each in self.sections)]
        return min(grades, key=WORST_FIRST.index, default="unknown")

    @property
    def verdict(self) -> str:
        faults = [
            f"{each.name}: {each.value}, where good is {each.good}." for each in self.findings if each.grade != "good"
        ]
        answers = [each.answer for each in self.sections]
        return " ".join([*faults, *answers]) or ("It holds, as in the real rows." if self.findings else self.note)

    @property
    def next_steps(self) -> list[str]:
        steps = [each.next_step for each in self.findings] + [each.next_step for each in self.sections]
        return list(filter(None, steps))

    @property
    def page(self) -> str:
        assert self.report
        return page_of(self.report)


@dataclass(frozen=True)
class RelatedReport:
    tables: list[Part]
    keys: list[Part]
    attacks: dict[str, Any] | None = None

    @property
    def attacked(self) -> Section | None:
        return withstands(self.attacks) if self.attacks else None

    @property
    def is_poor(self) -> bool:
        return any(part.grade == "poor" for part in (*self.tables, *self.keys, self.attacked) if part)

    @property
    def verdict(self) -> str:
        lines = (" ".join([f"{part.name}:", part.verdict, *part.next_steps]) for part in (*self.tables, *self.keys))
        attacked = [f"{section.answer} {section.next_step}".strip()] if (section := self.attacked) else []
        return "\n".join([*lines, *attacked, *self.caveats])

    @property
    def caveats(self) -> list[str]:
        reports = [part.report for part in (*self.tables, *self.keys) if part.report]
        is_measured = any(each.figures["rows"]["held_out"] for each in reports)
        return [] if is_measured else ["Whether real rows are copied cannot be known without held-out rows."]

    def save_json(self, path: str | os.PathLike[str]) -> None:
        figures = {
            kind: {part.name: part.figures | {"report": part.report and part.report.figures} for part in parts}
            for kind, parts in (("tables", self.tables), ("relationships", self.keys))
        }
        save_figures({"format_version": FORMAT_VERSION, **figures, "attacks": self.attacks}, path)

    def save_html(self, path: str | os.PathLike[str]) -> None:
        save_page(render("related.html", report=self), path)
