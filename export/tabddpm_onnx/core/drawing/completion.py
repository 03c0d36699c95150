"""Draw, and draw again, until each row meets its conditions, constraints and rules. Both samplers run this loop."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Protocol

import numpy as np
import pandas as pd

from ..columns.cells import Cells, Request
from ..columns.layout import Floats, Known, Positions
from ..rules.kinds import Rule
from ..rules.repair import next_chances
from ..rules.rulebook import Rulebook
from .attempt import InContext, attempt
from .pipeline import Pipeline
from .predicates import by_predicate

ATTEMPTS = 100
MAX_CANDIDATES = 10  # for each row that was turned down, drawn at once
RULE_ATTEMPTS = 10  # after these a row may break a found rule; never a condition or a declared constraint
RULE_ATTEMPTS_IN_CONTEXT = 4  # each turn of siblings waits for its last row
GOLDEN_RATIO = 1.6180339887  # its multiples spread a row's candidates evenly
PROBE_ROWS = 8
PILOT_ROWS = 2_048
COMMON_PREDICATE, COMMON_ATTEMPTS = 0.2, 3  # a predicate that this share of free rows meet is first left to chance


class Draw(Protocol):
    def __call__(self, known: Known, rows: Positions, attempt: int) -> dict[str, Floats]:
        """The processed columns, and CHANCE, for candidates for those rows."""


Pilot = Callable[[], pd.DataFrame]  # free plain rows


class Unreachable(ValueError):
    """SDV passes an error on in its own words only if it starts as this one does."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"Unable to sample any rows for the given conditions: {cause}")


@dataclass
class Completion:
    rows: pd.DataFrame  # plain, indexed by position; rows that kept being turned down are left out
    obstacle: str  # what turned down the most of those

    def whole(self, rows: int) -> pd.DataFrame:
        if len(self.rows) < rows:
            raise ValueError(f"{rows - len(self.rows):,} rows still failed {self.obstacle} after {ATTEMPTS} attempts.")
        return self.rows


def _proposals(pipeline: Pipeline, request: Request, turn: int, chances: Floats, pilot: Pilot) -> Cells:
    """Values to tell the network in place of predicates, which it cannot be told."""
    proposals: Cells = {}
    for name, predicates in request.predicates.items():
        if not turn or not pipeline.can_be_told(name):
            continue
        chances, parts = next_chances(chances), []
        for predicate, rows in by_predicate(predicates):
            if turn >= COMMON_ATTEMPTS or predicate.holds(pilot()[name]).mean() < COMMON_PREDICATE:
                parts.append(predicate.values(pilot()[name], chances[rows]).set_axis(rows))
        if parts:
            proposals[name] = pd.concat(parts)
    return proposals


def _redraw(
    pipeline: Pipeline, request: Request, pending: Positions, draw: Draw, attempts: int, pilot: Pilot
) -> tuple[Completion, Counter[Rule]]:
    """Also, how many of the accepted rows break each rule."""
    accepted: list[pd.DataFrame] = []
    obstacles: Counter[str] = Counter()
    broken: Counter[Rule] = Counter()
    seeds = np.zeros(request.rows)
    patience = RULE_ATTEMPTS_IN_CONTEXT if isinstance(request, InContext) else RULE_ATTEMPTS
    for turn in range(attempts):
        repeats = min(2**turn, MAX_CANDIDATES)
        rows, is_last = np.repeat(pending, repeats), turn >= min(patience, attempts) - 1
        candidates = request.take(rows)
        chances = (seeds[rows] + np.tile(np.arange(repeats), len(pending)) * GOLDEN_RATIO) % 1
        # Rebuilding a column by a rule may be the very thing that a constraint or a fact keeps turning down.
        gives_way = turn >= 2 * RULE_ATTEMPTS and not request.is_strict
        rulebook = Rulebook([], {}) if gives_way else pipeline.rulebook
        proposals = _proposals(pipeline, candidates, turn, chances, pilot)
        drawn = attempt(
            pipeline, rulebook, candidates, proposals, rows, partial(draw, rows=rows, attempt=turn), is_last=is_last
        )
        frame, verdicts, rules, seeds[rows] = drawn.frame, drawn.verdicts, drawn.rules, next_chances(1 - drawn.chances)
        is_valid = np.all([np.ones(len(frame), dtype=bool), *verdicts.values()], axis=0)
        faults = np.sum([np.zeros(len(frame), dtype=int), *(~keeps for keeps in rules.values())], axis=0)
        ranked = np.flatnonzero(is_valid & (is_last | (faults == 0)))
        ranked = ranked[np.argsort(faults[ranked], kind="stable")]
        done, firsts = np.unique(rows[frame.index[ranked]], return_index=True)
        is_whole = len(done) == len(frame) and frame.index.is_monotonic_increasing
        accepted.append(frame if is_whole else frame.take(ranked[firsts]))
        accepted[-1].index = pd.Index(done)  # `set_axis` would copy every cell
        broken.update({rule: int((~keeps[ranked[firsts]]).sum()) for rule, keeps in rules.items() if is_last})
        if not len(pending := np.setdiff1d(pending, done, assume_unique=True)):
            break
        obstacles.update({name: int((~verdict).sum()) for name, verdict in verdicts.items()})
        if not turn and not len(done) and len(pending) > 4 * PROBE_ROWS:
            # Find out on a few rows whether there is any hope, before drawing hundreds for each.
            some = pending[np.linspace(0, len(pending) - 1, PROBE_ROWS).astype(int)]
            probe, broken_there = _redraw(pipeline, request, some, draw, attempts, pilot)
            _refuse_broken(pipeline.rulebook, request, broken_there, PROBE_ROWS)
            if not len(probe.rows):
                return probe, broken
    parts = [frame for frame in accepted if len(frame)] or accepted[:1]
    finished = parts[0] if len(parts) == 1 else pd.concat(parts).sort_index(kind="stable")
    return Completion(finished, max(+obstacles, key=obstacles.__getitem__, default="a constraint")), +broken


def _refuse_broken(rulebook: Rulebook, request: Request, broken: Counter[Rule], rows: int) -> None:
    for rule, count in broken.most_common():
        asked = rulebook.headers(name for name in rule.columns if name in request.cells or name in request.predicates)
        if request.is_strict and asked and rule.share == 1 and count > rows / 2:
            raise Unreachable(
                f"the condition on {' and '.join(map(repr, asked))} cannot be met together with a rule of the real "
                f"data: {rule.text or 'its range'}. Change the condition, or fit with find_rules=False."
            )


def _free(request: Request) -> Request:
    """For a pilot. Rows in context get a smaller one, since each turn of siblings needs its own."""
    if not isinstance(request, InContext):
        return Request(PILOT_ROWS)
    return InContext.of(Request(request.rows), request.context).take(np.arange(PILOT_ROWS // 8) % request.rows)


def complete(
    pipeline: Pipeline, request: Request, draw: Draw, attempts: int = ATTEMPTS, pilot: Pilot | None = None
) -> Completion:
    """`pilot` shows how common the values within a predicate are. By default it is drawn here, if it is needed."""
    pilot = cache(pilot or (lambda: complete(pipeline, _free(request), draw).rows))
    completion, broken = _redraw(pipeline, request, np.arange(request.rows), draw, attempts, pilot)
    if completion.rows.empty and request.predicates:
        raise Unreachable(f"every row failed {completion.obstacle}.")
    _refuse_broken(pipeline.rulebook, request, broken, request.rows)
    if (
        request.cells
        and not isinstance(request, InContext)
        and (worst := [(rule, count) for rule, count in broken.most_common() if rule.text and rule.share == 1])
    ):
        message = f"With their given values, {worst[0][1]:,} rows break a rule of the real data: {worst[0][0].text}."
        warnings.warn(message, stacklevel=2)
    return completion
