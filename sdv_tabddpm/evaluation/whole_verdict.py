"""The card that says whether people, events and things stay whole, and a series one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

from tabddpm_onnx.core.arguments import option

from .grading import Finding, Grade, Section, fit_longer, in_words, lower_is_better


def _kept(name: str, pair: list[float], good: float, fair: float, form: str, meaning: str) -> Finding:
    """The synthetic figure may lie so far below the real one."""
    real, synthetic = pair
    grade: Grade = "good" if real - synthetic <= good else "fair" if real - synthetic <= fair else "poor"
    meaning += f" Among real rows it is {form.format(real)}."
    return Finding(name, form.format(synthetic), grade, f"from {form.format(max(0, real - good))}", meaning)


def _from_row_to_row(name: str, found: Mapping[str, Any]) -> Iterator[Finding]:
    noise = min(0.1, found["noise"]["neighbours"])
    for column, pair in found["following"].items():
        meaning = "Rows in which it differs from the row before by another of their numbers, as a balance does."
        yield _kept(f"{name}: steps of {column}", pair, 0.05 + noise / 2, 0.2 + noise / 2, "{:.0%}", meaning)
    for column, pair in found["likeness"].items():
        meaning = "Its rank correlation with that of the row before."
        yield _kept(f"{name}: likeness in {column}", pair, 0.1 + noise, pair[0] / 2 + noise, "{:.2f}", meaning)


def _of_entity(name: str, found: Mapping[str, Any] | None) -> Iterator[Finding]:
    if not found:
        yield Finding(f"{name}: number", "unknown", "unknown", "as real", "The synthetic rows lack this column.")
        return
    (real, synthetic), expected, noise = found["count"], found["expected"], found["noise"]
    gap, good = abs(math.log(max(1, synthetic) / expected)), 0.2 + 1.5 * noise["count"]
    grade: Grade = "good" if gap <= good else "fair" if gap <= good + 0.2 + noise["count"] else "poor"
    usual = f"{expected / math.exp(good):,.0f} to {expected * math.exp(good):,.0f}"
    meaning = f"How many there are. The real rows have {real:,}, which is {expected:,.0f} for this many rows."
    yield Finding(f"{name}: number", f"{synthetic:,}", grade, usual, meaning)
    yield lower_is_better(
        f"{name}: sizes", found["sizes"], 1.5 * noise["sizes"] + 4, 1.5 * noise["sizes"] + 15, "{:.1f}%",
        f"The error in the number of rows that each has. Chance alone gives about {noise['sizes']:.1f}%.",
    )  # fmt: skip
    if found["agreement"]:
        meaning = f"How often the rows of one agree in {in_words(found['columns'])}."
        slack = 1 - found["agreement"][0]
        yield _kept(f"{name}: agreement", found["agreement"], 0.02 + slack, 0.1 + slack, "{:.0%}", meaning)
    yield from _from_row_to_row(name, found)


def _of_series(found: Mapping[str, Any]) -> Iterator[Finding]:
    meaning = "Rows that follow the row before by a step in time that the real rows take too."
    yield _kept(f"{found['column']}: steps in time", [1, found["steps"]], 0.05, 0.2, "{:.0%}", meaning)
    yield from _from_row_to_row(found["column"], found)


def stay_whole(figures: Mapping[str, Any]) -> Section:
    findings = {name: list(_of_entity(name, found)) for name, found in figures["entities"].items()}
    if series := figures["series"]:
        findings[series["column"]] = list(_of_series(series))
    broken = [name for name, own in findings.items() if any(each.grade == "poor" for each in own)]
    what = "the series in time" if series else "the people and things that repeat"
    answers: dict[Grade, str] = {
        "good": f"They keep {what} whole.",
        "fair": f"They keep {what} in part.",
        "poor": f"They take {what} apart.",
        "unknown": f"Whether they keep {what} whole cannot be known without their keys.",
    }
    step = (
        f"Do not count, sum or follow these rows by {in_words(broken)}. Fit with this package, and without "
        f"{option('person', False)} and {option('recipe', 'paper')}; if it finds the wrong people, name their column "
        f"with {option('person')}. Otherwise: {fit_longer()}"
    )
    return Section("Whole?", answers, [each for own in findings.values() for each in own], step * bool(broken))
