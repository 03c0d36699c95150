"""The privacy audit of related tables. A suspect is a person, with all the rows that descend from theirs."""

from __future__ import annotations

from typing import Any

import pandas as pd

from tabddpm_onnx.core.families.keys import Tables

from ..adapter.auditing import related_targets
from ..adapter.learned_tables import as_learned, learned_metadata
from ..detect.catalogues import tables_of_people
from ..related.sides import HeldOutFamilies
from ..schema.metadata import foreign_keys_of
from .attacks import clues_in_files, clues_in_rows, figures_of
from .closeness import Ranked
from .coding import MIN_ROWS
from .grading import in_words
from .lineup import Lineup
from .related_views import Related


def _view(synthesizer: Any, real: Tables) -> Related:
    """With the keys that it learned."""
    tables = synthesizer.get_metadata().tables
    if missing := [name for name in tables if name not in real]:
        raise ValueError(f"The real tables lack {missing[0]!r}, which the model was fitted on.")
    for name, table in tables.items():
        if missing := [column for column in table.columns if column not in real[name]]:
            raise ValueError(f"The real table {name!r} has no column {missing[0]!r}.")
    metadata, real, entries = learned_metadata(synthesizer), as_learned(synthesizer, real), {}
    keys, tables = foreign_keys_of(metadata.relationships), metadata.tables
    for name, table in tables.items():
        pointing = {column for key in keys if key.child == name for column in key.columns}
        entries[name] = {column: entry for column, entry in table.columns.items() if column not in pointing}
    return Related({name: real[name] for name in tables}, entries, keys, getattr(synthesizer, "reference_tables", ()))


class RelatedAttacks:
    """Whatever is wrong with the real and the held-out tables is refused when it is made."""

    def __init__(self, real: Related, test: Tables | None) -> None:
        if not test:
            raise ValueError("Attacks need held-out tables as their control. Give those too.")
        self._real, self._families = real, HeldOutFamilies(real.tables, test, real.keys, real.kept)
        roots = self._families.roots
        # Orders that were held out singly are no people.
        below = {key.child for key in real.keys if key.parent not in real.kept}.difference(tables_of_people(roots))
        unit = "people" if below.isdisjoint(roots) else f"rows of {in_words(roots)}"
        self._lineup, self._sides = Lineup.of(*self._families.people, unit), self._families.sides()

    @classmethod
    def on(cls, synthesizer: Any, real: Tables, test: Tables | None) -> RelatedAttacks:
        return cls(_view(synthesizer, real), test and as_learned(synthesizer, test, real))

    def _in_rows(self, name: str, fake: pd.DataFrame) -> list[pd.DataFrame]:
        coding, picked = self._real.codings[name], self._lineup.pick(self._sides.ownership[name])
        if len(fake) < MIN_ROWS or not picked.is_telling:
            return []
        suspects, known = picked.split(coding(self._sides.tables[name], "held-out"))
        made = coding.with_new_labels_apart(coding(fake))
        ranks = Ranked(known, suspects, made, coding.categorical).sides
        return [picked.clues(clues_in_rows(ranks["test"], ranks["fake"], ranks["real"], coding.categorical))]

    def run(self, synthesizer: Any, fake: Tables) -> dict[str, Any]:
        fake = as_learned(synthesizer, fake)
        clues = clues_in_files(related_targets(synthesizer, self._sides), self._lineup)
        clues["rows"] = [each for name in self._real.codings for each in self._in_rows(name, fake[name])]
        figures = figures_of(clues, self._lineup)
        figures["suspects"]["tables"] = self._families.roots
        return figures | {"inference": {}}
