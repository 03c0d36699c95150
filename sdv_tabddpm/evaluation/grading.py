"""A graded figure, and a card of them that answers one question."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from tabddpm_onnx.core.arguments import option

Grade = Literal["good", "fair", "poor", "unknown"]
WORST_FIRST: tuple[Grade, ...] = ("poor", "fair", "unknown", "good")
NEEDS_TEST = "Cannot be known without held-out rows: those of real people that the synthesizer never saw."
NAMED = 30  # columns in a sentence


@dataclass(frozen=True)
class Finding:
    name: str
    value: str
    grade: Grade
    good: str
    meaning: str
    next_step: str = ""  # if it is poor, and in no section


@dataclass(frozen=True)
class Section:
    question: str
    answers: Mapping[Grade, str]
    findings: list[Finding]
    next_step: str = ""

    @property
    def grade(self) -> Grade:
        return min((finding.grade for finding in self.findings), key=WORST_FIRST.index)

    @property
    def answer(self) -> str:
        return self.answers[self.grade]


def in_words(names: Sequence[str]) -> str:
    words = [*map(repr, names[:NAMED]), *[f"{len(names) - NAMED} more"] * (len(names) > NAMED)]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def lower_is_better(
    name: str, value: float | None, good: float, fair: float, form: str, meaning: str, if_poor: str = ""
) -> Finding:
    target = f"up to {form.format(good)}"
    if value is None:
        return Finding(name, "unknown", "unknown", target, NEEDS_TEST)
    grade: Grade = "good" if value <= good else "fair" if value <= fair else "poor"
    return Finding(name, form.format(value), grade, target, meaning, if_poor * (grade == "poor"))


def fit_longer() -> str:
    limits = f"{option('train_steps')}, {option('epochs')} and {option('layers')}"
    return (
        f"Fit again without {limits}, or with a larger {option('max_fit_seconds')}, and on more real rows if you can."
    )
