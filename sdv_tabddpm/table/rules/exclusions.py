"""States of two columns that never meet: levels, nulls, zeros and signs."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from tabddpm_onnx.core.columns.layout import Flags, Positions
from tabddpm_onnx.core.rules.kinds import Cycle, Exclusion, Formula, states_of

from ..curves import mostly_repeats
from .search import Search

MAX_CELLS = 200_000  # in the table of one pair
MAX_LEVELS = 32  # of a number whose every value is a state; of any other, only the common ones are
SPIKE_SHARE = 0.05
SLIPS = 0.002  # the share of a state's rows that may break its rule; no synthetic row does
LEAST_ROWS = 4  # in each pairing that does occur: rarer ones say that still others are to come
SURPRISE = 12  # nats, beyond what the number of tests explains

Links = dict[str, dict[str, Flags]]  # for two variables, which of their states may meet


@dataclass(frozen=True)
class Discretized:
    name: str
    levels: list[float]
    states: Positions
    counts: Positions
    is_shared: Flags  # the states that enough people have for a rule to speak of them
    null: int
    is_residual: bool

    @property
    def rank(self) -> tuple[bool, bool]:
        """Later ones give way to earlier ones, and none can be moved to a range of values."""
        return self.is_residual, not self.counts[-3:-1].any()


def discretized(search: Search, name: str) -> Discretized:
    values = search.values[name]
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    is_category = name in search.of_kind("category")
    if not is_category and not (len(levels) <= MAX_LEVELS and mostly_repeats(counts)):
        levels = levels[(levels == 0) | (counts >= max(10, SPIKE_SHARE * len(values)))]
    levels = levels if is_category else levels[search.crowd.is_common(levels, values)]
    states = states_of(values, levels)
    categories = search.columns[name].categories or [] if is_category else []
    null = int(np.searchsorted(levels, categories.index(None))) if None in categories else len(levels) + 2
    counts = np.bincount(states, minlength=len(levels) + 3)
    counts[-1] *= name not in search.crowd.borrowed  # such a cell is in no state
    is_shared = search.crowd.is_shared(states, len(counts)) & (counts > 0)
    return Discretized(name, levels.tolist(), states, counts, is_shared, null, name not in search.columns)


def _log_choose(total: Positions, chosen: Positions) -> np.ndarray:
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(np.maximum(total - chosen, 0) + 1)


def _forbidden(table: Positions, is_shared: Flags, needed: float) -> tuple[Flags, float]:
    """For each row of a table of counts, the columns that it rules out; and the evidence in all."""
    own, other, total = table.sum(1), table.sum(0), table.sum()
    is_seen = table > np.minimum(SLIPS * own[:, None], np.outer(own, other) / (50 * total))
    kept, reach = (table * is_seen).sum(1), is_seen @ other
    # The chance that a state's rows would all fall among the columns that they use, less the cost of naming those.
    naming = _log_choose(np.full(len(own), (other > 0).sum()), is_seen.sum(1))
    surprise = _log_choose(np.full(len(own), total), kept) - _log_choose(reach, kept) - naming
    surprise -= (own - kept) * math.log(total)
    is_closed = (np.where(is_seen, table, total).min(1) >= LEAST_ROWS) | (is_seen & (other < 2 * LEAST_ROWS)).all(1)
    is_significant = (surprise >= needed) & is_closed & (own >= LEAST_ROWS) & is_shared
    expected = np.outer(own, other) / total
    # Where other states come near to ruling something out, those that do are only the luckiest of them.
    if (is_seen & (table < LEAST_ROWS) & (table < expected / 5)).sum() > is_significant.sum() / 2:
        is_significant[:] = False
    is_narrow = (is_seen.sum(1) == 1) | (reach < total / 5)
    is_missed = ~is_seen & (other > 0) & (is_narrow[:, None] | (expected >= SURPRISE))
    return is_significant[:, None] & is_missed, float(surprise[is_significant].sum())


def _key_of(search: Search, name: str) -> str:
    """The column that alone decides this one, if there is such."""
    rules = search.formulas(name) if name in search.settled else []
    is_decided = rules and len(rules[0].inputs) == len(rules[0].levels) == 1
    return _key_of(search, rules[0].inputs[0]) if is_decided else name


def _is_made_from(search: Search, made: Discretized, part: Discretized) -> bool:
    rules = search.formulas(made.name) if made.name in search.settled else []
    is_exact = rules and len(rules[0].levels) == 1 and not np.isnan(search.values[rules[0].field or ""]).any()
    return bool(is_exact and part.name in rules[0].inputs)


def find_exclusions(search: Search) -> list[Exclusion]:
    """Each names first the variable that the other gives way to."""
    residuals = {rule.field: rule for rule in search.rewrites if rule.field}
    endings = {
        field
        for field, rule in residuals.items()
        if isinstance(rule, Cycle) and rule.target in search.of_kind("number")
    }
    errors = {
        field for field, rule in residuals.items() if isinstance(rule, Formula) and rule.is_curve and not rule.levels
    }
    names = [name for name in search.values if name not in endings | errors]
    variables = sorted((discretized(search, name) for name in names), key=lambda variable: variable.rank)
    variables = [each for each in variables if (each.counts > 0).sum() > 1]
    needed = SURPRISE + math.log(max(1, len(variables) * sum(len(each.counts) for each in variables))) / 2
    links: Links = defaultdict(dict)
    found = []
    for first, second in itertools.combinations(variables, 2):
        sizes, owners = (len(first.counts), len(second.counts)), set()
        for each in (first, second):
            rule = residuals.get(each.name)
            owners.add(_key_of(search, each.name) if rule is None else rule.target)
        if math.prod(sizes) > MAX_CELLS:
            continue
        table = np.bincount(first.states * sizes[1] + second.states, minlength=math.prod(sizes)).reshape(sizes)
        if (
            len(owners) == 1 or _is_made_from(search, first, second) or _is_made_from(search, second, first)
        ):  # a formula ties the two already
            links[first.name][second.name], links[second.name][first.name] = table > 0, table.T > 0
            continue
        table[-1] *= bool(first.counts[-1]) and not first.is_residual  # a missing residual says nothing
        table[:, -1] *= bool(second.counts[-1]) and not second.is_residual
        if (table[np.ix_(table.any(1), table.any(0))] <= SLIPS * search.rows).any():
            down, one = _forbidden(table, first.is_shared, needed)
            across, other = _forbidden(table.T, second.is_shared, needed)
            if down.any() or across.any():
                found.append((one + other, first, second, down | across.T))
    return _without_implied(
        sorted(found, key=lambda each: -each[0]),
        links,
        {each.name: rank for rank, each in enumerate(variables)},
        search,
    )


def _reachable(links: Links, start: str) -> dict[str, Flags]:
    """For each variable within three links, which of its states each state of `start` can meet."""
    reached = dict(links[start])
    for _ in range(2):
        for middle, there in list(reached.items()):
            for end, onward in links[middle].items():
                if end != start:
                    reached[end] = reached.get(end, True) & (there.astype(np.float32) @ onward.astype(np.float32) > 0)
    return reached


def _without_implied(
    found: list[tuple[float, Discretized, Discretized, Flags]], allowed: Links, ranks: dict[str, int], search: Search
) -> list[Exclusion]:
    rules = []
    for _, first, second, forbidden in found:
        if not (forbidden & _reachable(allowed, first.name).get(second.name, True)).any():
            continue
        is_used = np.outer(first.counts > 0, second.counts > 0)
        allowed[first.name][second.name] = ~forbidden & is_used
        allowed[second.name][first.name] = (~forbidden & is_used).T
        blocks = defaultdict(list)
        for state in np.flatnonzero(forbidden.any(1)).tolist():
            blocks[tuple(np.flatnonzero(forbidden[state]).tolist())].append(state)
        rules.append(
            Exclusion(
                names=(first.name, second.name),
                ranks=(ranks[first.name], ranks[second.name]),
                levels=(first.levels, second.levels),
                nulls=(first.null, second.null),
                shares=((first.counts / search.rows).tolist(), (second.counts / search.rows).tolist()),
                forbidden=[[states, list(others)] for others, states in blocks.items()],
            )
        )
    return rules
