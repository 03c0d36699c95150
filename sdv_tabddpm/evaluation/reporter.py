"""The report on a dataset, of one table or of several."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.families.keys import Tables
from tabddpm_onnx.core.io.progress import say

from ..adapter.detection import metadata_of
from ..detect.entities import Person
from ..schema.dataset import Dataset, listed
from ..schema.entities import Entities
from ..table.numbers import settled
from .coding import MIN_ROWS, hold_out
from .related import RelatedEvaluation
from .related_attacks import RelatedAttacks
from .related_report import RelatedReport
from .related_views import Related
from .report import Evaluation, Report


def measured(dataset: Dataset, tables: Tables | None = None) -> dict[str, pd.DataFrame]:
    """Its tables, or others like them, as the measures take them."""
    schema = dataset.schema
    return {
        name: settled(rows.rename(columns=str), schema.entries(name), schema.tables[name].decimal)
        for name, rows in (dataset.tables if tables is None else tables).items()
    }


def _view(dataset: Dataset, tables: Tables) -> Related:
    entries = {name: dataset.schema.entries(name) for name in tables}
    return Related(tables, entries, dataset.links, dataset.schema.references)


def split_for_report(real: Dataset, test: Dataset | None, rows: int) -> tuple[Tables, Tables | None]:
    """The tables to fit on, and those that are held out. So many synthetic `rows` will be judged."""
    if rows < MIN_ROWS:
        raise ValueError(f"A report needs at least {MIN_ROWS} synthetic rows, not {rows}.")
    if test:
        return real.tables, test.tables
    if real.is_related and (whole := _view(real, real.tables)).roots:
        say(f"Holding out a fifth of {listed(whole.roots)} for the report, with all that descends from them.")
        return whole.split()
    entities = real.entities or Entities()
    together = None if real.is_related else entities.held_out_together(real.only_table)
    if together is not None and min(map(len, parts := hold_out(real.only_table, together))) >= MIN_ROWS:
        how = ", in blocks of time" if entities.clock else ", as whole people" if entities.person else ""
        others = f"To fit on all, give others with {option('test')}"
        say(f"Holding out {len(parts[1]):,} of {len(real.only_table):,} rows for the report{how}. {others}.")
        return {real.only_name: parts[0]}, {real.only_name: parts[1]}
    say("There are too few rows to hold some out, so the report cannot measure copying.")
    return real.tables, None


class Reporter:
    """Whatever is wrong apart from the synthetic rows is refused when it is made."""

    def __init__(
        self,
        real: Dataset,
        test: Tables | None,
        target: Any,
        sensitive: Sequence[str] | None,
        *,
        attacks: bool,
        person: Person,
    ) -> None:
        self._real, seen, unseen = real, measured(real), test and measured(real, test)
        if real.is_related:
            path = None if target is None else real.path(target, option("target"))
            self._related = RelatedEvaluation(_view(real, seen), unseen, path)
            self._sides = seen, unseen
            if attacks:
                RelatedAttacks(_view(real, seen), unseen)
        else:
            rows, held_out = seen[real.only_name], unseen[real.only_name] if unseen else None
            self._single = Evaluation(
                rows,
                metadata_of(real),
                held_out,
                target,
                sensitive,
                attacks=attacks,
                person=person,
                entities=real.entities,
            )

    def judge(self, synthetic: Tables, attacked: Any = None) -> Report | RelatedReport:
        """`attacked` is the synthesizer, if the report is to attack it."""
        fake = measured(self._real, synthetic)
        if not self._real.is_related:
            return self._single.report(fake[self._real.only_name], attacked)
        attacks = attacked and RelatedAttacks.on(attacked, *self._sides).run(attacked, fake)
        return replace(self._related.report(fake), attacks=attacks)
