"""The audit on its own, without the rest of the report."""

from __future__ import annotations

import copy
import os
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from ..adapter.versions import only_frame
from ..detect.entities import Person
from ..table.numbers import settled
from .attacks import Lineup, run_attacks, sensitive_columns
from .pages import FORMAT_VERSION, save_figures
from .people import Population, entities_in
from .verdict import withstands

DRAWN_ROWS = 50_000


@dataclass(frozen=True)
class Audit:
    figures: dict[str, Any]  # what `save_json` writes

    @property
    def verdict(self) -> str:
        """A line for each attack, then what they add up to."""
        section = withstands(self.figures)
        lines = [f"{each.name}: {each.value}, {each.grade}. {each.meaning}" for each in section.findings]
        return "\n".join([*lines, section.answer, *filter(None, [section.next_step]), *self.figures["caveats"]])

    @property
    def is_poor(self) -> bool:
        return withstands(self.figures).grade == "poor"

    def save_json(self, path: str | os.PathLike[str]) -> None:
        save_figures(self.figures, path)


def audit(
    synthesizer: Any, real: pd.DataFrame, *, test: pd.DataFrame, sensitive: Any = None, person: Person = None
) -> Audit:
    """Attack a fitted synthesizer and its rows. Of one that is no `TabDDPMSynthesizer`, only the rows are attacked.

    Args:
        real: The rows that it was fitted on.
        test: The rows of real people that it never saw, split off at random.
        sensitive: A column, or a list of them, that an attacker would guess from the others.
        person: As for `evaluate`. By default it is the column that the synthesizer was given, if any.
    """
    metadata, mark = synthesizer.get_metadata(), getattr(synthesizer, "decimal", None)
    plain = partial(settled, entries=next(iter(metadata.tables.values())).columns, mark=mark)
    real, test = plain(only_frame(real)), plain(only_frame(test))
    person = (getattr(synthesizer, "person", None) or None) if person is None else person
    people = Population(real, metadata, test, entities_in(real, metadata, person))
    coding, names = people.coding, sensitive_columns(people.coding, sensitive)
    Lineup.of(people.real, people.needed_control())
    # A copy, so that the user's next rows and keys are those that they would have been.
    fake = coding(plain(only_frame(copy.deepcopy(synthesizer).sample(min(len(coding.real), DRAWN_ROWS)))))
    figures = run_attacks(people, fake, names, synthesizer)
    return Audit({"format_version": FORMAT_VERSION, **figures, "caveats": people.caveats})
