"""Figures in plain words: what good is for each, and what they add up to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from .closeness import SMALL_TABLE, copy_limits

Grade = Literal["good", "fair", "poor", "unknown"]
WORST_FIRST: tuple[Grade, ...] = ("poor", "fair", "unknown", "good")
NEEDS_TEST = "Cannot be known without held-out rows: real rows that the synthesizer never saw."
COPIED_AUC = 0.4  # twins with opposite labels teach the detector the wrong answer


@dataclass(frozen=True)
class Finding:
    name: str
    value: str
    grade: Grade
    good: str
    meaning: str


@dataclass(frozen=True)
class Section:
    question: str
    answers: Mapping[Grade, str]
    findings: list[Finding]

    @property
    def grade(self) -> Grade:
        return min((finding.grade for finding in self.findings), key=WORST_FIRST.index)

    @property
    def answer(self) -> str:
        return self.answers[self.grade]


def _lower_is_better(name: str, value: float | None, good: float, fair: float, form: str, meaning: str) -> Finding:
    target = f"up to {form.format(good)}"
    if value is None:
        return Finding(name, "unknown", "unknown", target, NEEDS_TEST)
    grade: Grade = "good" if value <= good else "fair" if value <= fair else "poor"
    return Finding(name, form.format(value), grade, target, meaning)


def _faithful(figures: Mapping[str, Any]) -> Section:
    meanings = {"shape": "each column's distribution", "trend": "the relation in each pair of columns"}
    errors = [
        _lower_is_better(
            name.title(), figures[name], floor + 1, floor + 4, "{:.1f}%",
            f"The mean error of {meanings[name]}. Chance alone gives about {floor:.1f}% with this many rows.",
        )
        for name, floor in figures["noise"].items()
    ]  # fmt: skip
    meaning = "How well boosted trees tell synthetic rows from real ones: 0.5 is a coin toss, and 1 is always."
    detection = _lower_is_better("Detection", figures["detection"], 0.6, 0.8, "{:.2f}", meaning)
    if figures["detection"] < COPIED_AUC:
        meaning = "Far below a coin toss, which happens when synthetic rows are twins of real ones."
        detection = Finding("Detection", detection.value, "fair", "0.40 to 0.60", meaning)
    answers: dict[Grade, str] = {
        "good": "They are hard to tell from real rows.",
        "fair": "They resemble the real rows, with differences that can be found.",
        "poor": "They are easy to tell from real rows.",
    }
    if figures["detection"] < COPIED_AUC:
        answers["fair"] = "They match the real rows suspiciously well."
    return Section("Faithful?", answers, [detection, *errors])


def _useful(figures: Mapping[str, Any]) -> Section:
    answers: dict[Grade, str] = {
        "good": "They train a model as well as real rows do.",
        "fair": "They train a somewhat weaker model than real rows do.",
        "poor": "They train a much weaker model than real rows do.",
        "unknown": "Their use for training models was not measured.",
    }
    if not (found := figures["utility"]):
        finding = Finding(
            "Utility", "unknown", "unknown", "near real rows'", "Needs a target column and held-out rows."
        )
        return Section("Useful?", answers, [finding])
    gap, slack = found["real"] - found["synthetic"], 0.06 if figures["rows"]["real"] < SMALL_TABLE else 0.03
    grade: Grade = "good" if gap <= slack else "fair" if gap <= 3 * slack else "poor"
    meaning = (
        f"The {found['metric']} on held-out rows of CatBoost trained on synthetic rows to predict {found['target']}. "
        f"Trained on real rows it scores {found['real']:.3f}."
    )
    finding = Finding("Utility", f"{found['synthetic']:.3f}", grade, f"from {found['real'] - slack:.3f}", meaning)
    return Section("Useful?", answers, [finding])


def _private(figures: Mapping[str, Any]) -> Section:
    copying, clones = copy_limits(figures["rows"]["real"])
    natural = figures["real_repeats"] if figures["copying"] is None else figures["held_out_exact_matches"]
    is_rough = figures["rows"]["held_out"] < max(100, figures["rows"]["real"] / 20)
    findings = [
        _lower_is_better(
            "Copying", figures["copying"], copying, 0.4, "{:.2f}",
            "How much nearer synthetic rows lie to training rows than to held-out ones: 0 is no nearer, 1 is a copy."
            + " With so few held-out rows this is rough: hold out a fifth." * is_rough,
        ),
        _lower_is_better(
            "Near-clones", figures["clones"], clones, 2.5 * clones, "{:.1f}%",
            "Rows that are all but identical to a training row, beyond the share that held-out rows have.",
        ),
        _lower_is_better(
            "Exact matches", figures["exact_matches"], natural + clones / 2, natural + 2.5 * clones, "{:.1f}%",
            f"Rows equal to a training row. Among real rows that happens to {natural:.1f}%.",
        ),
        _lower_is_better(
            "Membership attack", figures["membership"], 0.5 + copying / 3, 0.65, "{:.2f}",
            "How well the distance to a synthetic row tells who was in the training rows: 0.5 is a coin toss.",
        ),
    ]  # fmt: skip
    answers: dict[Grade, str] = {
        "good": "They show no sign of copying real rows.",
        "fair": "They lie somewhat closer to the training rows than chance allows.",
        "poor": "They copy real rows. Do not share them as anonymous.",
        "unknown": "Whether they copy real rows cannot be known without held-out rows.",
    }
    return Section("Not copies?", answers, findings)


def judge(figures: Mapping[str, Any]) -> list[Section]:
    return [_faithful(figures), _useful(figures), _private(figures)]
