"""One candidate for each row of a request, and the verdicts on it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..columns.cells import Cells, Request, merged, overwrite
from ..columns.layout import CHANCE, Flags, Floats, Known, Positions
from ..rules.expressions import Values
from ..rules.floats import from_floats, to_floats
from ..rules.kinds import Rule
from ..rules.rulebook import Rulebook
from .pipeline import Pipeline
from .predicates import by_predicate


@dataclass
class InContext(Request):
    """For rows of related tables."""

    context: Values = field(default_factory=dict)

    @classmethod
    def of(cls, request: Request, context: Values) -> Request:
        return cls(**vars(request), context=context) if context else request

    def take(self, rows: Positions) -> Request:
        return self.of(super().take(rows), {name: values[rows] for name, values in self.context.items()})


@dataclass(frozen=True)
class Attempt:
    frame: pd.DataFrame  # plain, indexed by candidate; a constraint may have dropped some
    verdicts: dict[str, Flags]  # which rows of `frame` meet each condition and constraint
    rules: dict[Rule, Flags]  # and which keep each found rule
    chances: Floats  # a uniform draw for each candidate


def _marked(positions: Mapping[str, Any], names: Iterable[str], rows: int) -> dict[str, Flags]:
    flags = {name: np.zeros(rows, dtype=bool) for name in names}
    for name in flags.keys() & positions.keys():
        flags[name][positions[name]] = True
    return flags


def _within_ends(frame: pd.DataFrame, rulebook: Rulebook) -> dict[str, Flags]:
    """A given cell may lead a rule's column beyond its ends, and context may not. Clip those, and say where it was."""
    is_moved = {}
    for name, ends in rulebook.ends.items():
        values = to_floats(rulebook.columns[name], frame[name])
        is_moved[name] = (values < ends[0]) | (values > ends[1])
        if is_moved[name].any():
            frame[name] = frame[name].mask(is_moved[name], from_floats(rulebook.columns[name], values.clip(*ends)))
    return is_moved


def attempt(
    pipeline: Pipeline,
    rulebook: Rulebook,
    request: Request,
    proposals: Cells,
    rows: Positions,
    draw: Callable[[Known], dict[str, Floats]],
    *,
    is_last: bool,
) -> Attempt:
    """`proposals` stand in for predicates, and `rows` are the candidates' positions among all the caller's rows."""
    implied = rulebook.implied(request.cells, request.rows) if request.cells else {}
    given = merged(request.cells, {name: cells for name, cells in implied.items() if name not in proposals})
    told = replace(request, cells=merged(given, proposals))
    # A proposal may yet be moved, so what follows from it is only a hint.
    hints = rulebook.implied(told.cells, request.rows) if proposals else {}
    if told.cells:
        hints = merged(hints, rulebook.hints(merged(told.cells, hints), request.rows))
    known, derived = pipeline.tell(replace(told, cells=merged(told.cells, hints)))
    if hints and derived:  # a hint only steers the network, so no cell may follow from it
        derived = pipeline.tell(told)[1]
    context = request.context if isinstance(request, InContext) else {}
    pipeline.layout.tell(known, np.arange(request.rows), context)
    read = {name: pd.Series(context[name]) for name in context if name in rulebook.columns}
    values, is_told = rulebook.of_cells(told.cells | read, request.rows)
    is_proposed = _marked({name: cells.index for name, cells in proposals.items()}, is_told, request.rows)
    for each, rule in rulebook.rewrites.items() if told.cells else ():
        # A proposal that breaks a rule gets no exception, unless in the end its whole predicate is off the grid.
        if rule.inputs or not is_last:
            is_told[each] &= ~(np.isnan(values[each]) & np.any([is_proposed[name] for name in rule.columns], axis=0))
        pipeline.layout.tell(known, np.flatnonzero(is_told[each]), {each: values[each][is_told[each]]})
    processed = draw(known)
    frame, verdicts = pipeline.finish(pipeline.decode(processed, rows), told, derived)

    rules: dict[Rule, Flags] = {}
    if rulebook.rules and len(kept := frame.index.to_numpy()):
        residuals = {each: np.where(is_told[each], values[each], processed[each])[kept] for each in rulebook.rewrites}
        proposed = {name: flags[kept] for name, flags in is_proposed.items()}
        needed = {name: flags[kept] for name, flags in _marked(request.not_null, is_told, request.rows).items()}
        fixed = {name: flags[kept] & ~proposed[name] for name, flags in is_told.items()}
        frame = pd.concat([frame, pd.DataFrame(read).loc[kept]], axis=1) if read else frame
        rules = rulebook.enforce(frame, residuals, fixed, proposed, needed, processed[CHANCE][kept], is_last=is_last)
        if read:
            is_moved = _within_ends(frame, rulebook)
            frame = frame.drop(columns=list(read))
            for rule in () if is_last else rulebook.rewrites.values():
                rules[rule] &= ~is_moved[rule.target]
        overwrite(frame, given)
    for name, positions in request.not_null.items():
        verdicts[f"a value for {name!r}"] = frame[name].notna().to_numpy() | ~frame.index.isin(positions)
    for name, predicates in request.predicates.items():
        is_met = verdicts.setdefault(pipeline.condition_on(name), np.ones(len(frame), dtype=bool))
        for predicate, members in by_predicate(predicates):
            is_member = frame.index.isin(members)
            is_met[is_member] &= predicate.holds(frame[name][is_member])
    return Attempt(frame, verdicts | pipeline.verdicts(frame), rules, processed[CHANCE])
