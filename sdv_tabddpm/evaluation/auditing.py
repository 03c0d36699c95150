"""The audit on its own, without the rest of the report."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.families.keys import Tables

from ..adapter.auditing import decimal_of, spare_rows, spare_tables
from ..adapter.versions import only_frame
from ..detect.entities import Person
from ..table.numbers import settled
from .attacks import run_attacks, sensitive_columns
from .coding import as_frame, only_table
from .lineup import Lineup
from .pages import FORMAT_VERSION, save_figures
from .people import Population, entities_in
from .related_attacks import RelatedAttacks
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


def _plain(synthesizer: Any, rows: pd.DataFrame, name: str) -> pd.DataFrame:
    return settled(rows, synthesizer.get_metadata().tables[name].columns, decimal_of(synthesizer, name))


def _of_one_table(synthesizer: Any, real: Any, test: Any, sensitive: Any, person: Person) -> dict[str, Any]:
    metadata = synthesizer.get_metadata()
    [name], sequence_key = metadata.tables, only_table(metadata).sequence_key
    real, test = (_plain(synthesizer, only_frame(rows), name) for rows in (real, test))
    sequences = as_frame(real)[sequence_key].nunique() if sequence_key else 1
    if person is None:
        person = sequence_key if sequences > 1 else getattr(synthesizer, "person", None) or None
    people = Population(real, metadata, test, entities_in(real, metadata, person))
    names = sensitive_columns(people.coding, sensitive)
    Lineup.among(people)
    share = min(1, DRAWN_ROWS / len(real))
    fake = _plain(synthesizer, spare_rows(synthesizer, round(share * len(real)), math.ceil(share * sequences)), name)
    return run_attacks(people, people.coding(fake), names, synthesizer) | {"caveats": people.caveats}


def _of_related_tables(synthesizer: Any, real: Any, test: Any, sensitive: Any, person: Person) -> dict[str, Any]:
    for name in (name for name, given in {"sensitive": sensitive, "person": person}.items() if given is not None):
        raise ValueError(f"{option(name)} is for one table, and this model has several.")
    if not (isinstance(real, Mapping) and isinstance(test, Mapping)):
        raise TypeError("This model has several tables, so the real and the held-out ones are {table name: DataFrame}.")

    def plain(tables: Tables) -> Tables:
        names = [name for name in synthesizer.get_metadata().tables if name in tables]
        return {name: _plain(synthesizer, tables[name].rename(columns=str), name) for name in names}

    attacks = RelatedAttacks.on(synthesizer, plain(real), plain(test))
    fake = spare_tables(synthesizer, min(1.0, DRAWN_ROWS / max(map(len, real.values()))))
    return attacks.run(synthesizer, plain(fake)) | {"caveats": []}


def audit(
    synthesizer: Any,
    real: pd.DataFrame | Tables,
    *,
    test: pd.DataFrame | Tables,
    sensitive: Any = None,
    person: Person = None,
) -> Audit:
    """Attack a fitted synthesizer, its files and its rows. Of one that has no diffusion, only rows are attacked.

    Args:
        real: The rows that it was fitted on; of related tables, a frame for each.
        test: The rows of real people that it never saw, split off at random; of related tables, with all that
            descends from them.
        sensitive: A column of one table, or a list of them, that an attacker would guess from the others.
        person: As for `evaluate`. By default it is the column that the synthesizer was given, or its sequence key.
    """
    attack = _of_related_tables if len(synthesizer.get_metadata().tables) > 1 else _of_one_table
    return Audit({"format_version": FORMAT_VERSION, **attack(synthesizer, real, test, sensitive, person)})
