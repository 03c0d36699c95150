"""Orderings, and bounds on a ratio. They have no residual to learn: the network sees their columns as they are."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tabddpm_onnx.core.rules.kinds import Formula

from .search import EVIDENCE, Search

SLIPS = 0.005  # the share of real rows that may break a limit; no synthetic row does
MIN_RISK = 0.01  # the share of rows that would break it if the two columns were independent
EDGE_ROWS, EDGE_WIDTH = 0.02, 0.08  # a bound is sharp if this share of rows lies this near it, in interquartile ranges


def _is_significant(rule: Formula, search: Search, min_risk: float) -> bool:
    """Whether the rows keep the rule where chance would not."""
    for values in (search.sample, search.values):
        applies = ~np.isnan(rule.residual(values))
        pair = {name: values[name][applies] for name in (rule.target, *rule.inputs)}
        broken = (~rule.keeps(pair)).sum()
        shuffled = np.roll(pair[rule.target], 1)
        by_chance = (~rule.keeps(pair | {rule.target: shuffled}) & (shuffled != 0)).sum()  # zeros are for exclusions
        if by_chance < max(EVIDENCE + 3, min_risk * applies.sum()) or broken > min(
            SLIPS * applies.sum(), by_chance / 20
        ):
            return False
    return True


def _orderings(search: Search, names: list[str]) -> Iterator[Formula]:
    table = np.array([search.sample[name] for name in names], ndmin=2)
    found: dict[tuple[str, str], Formula] = {}
    for high, values in zip(names, table, strict=False):
        is_likely = ((values < table).mean(1) <= SLIPS) & ((np.roll(values, 1) < table).sum(1) >= EVIDENCE)
        for low in itertools.compress(names, is_likely):
            rule = Formula(target=high, step=0.0, expression=low, low=0.0)
            if low != high and _is_significant(rule, search, MIN_RISK):
                is_strict = not (search.values[high] == search.values[low]).any()
                least = min(search.steps[high], search.steps[low]) / 2
                found[high, low] = replace(rule, low=least * is_strict)
    for (high, low), rule in found.items():
        is_implied = any((high, each) in found and (each, low) in found for each in names)
        if not (is_implied and np.isfinite([search.values[name] for name in (high, low)]).all()):
            yield rule


def _ratio_bounds(search: Search, names: list[str]) -> Iterator[Formula]:
    positive = [name for name in names if not (search.values[name] < 0).any()]
    varied = [name for name in names if len(np.unique(search.sample[name])) >= 2 * EVIDENCE]
    for name, base in itertools.permutations(varied, 2):
        if base not in positive:
            continue
        with np.errstate(all="ignore"):
            ratios = search.sample[name] / search.sample[base]
        ratios = np.sort(ratios[np.isfinite(ratios) & (ratios != 0)])
        edge = max(10, int(EDGE_ROWS * len(ratios)))
        if len(ratios) < 5 * edge or ratios[-1] <= 0 or abs(ratios[-1] - 1) < 0.02:  # that is an ordering
            continue
        spread = ratios[3 * len(ratios) // 4] - ratios[len(ratios) // 4]
        if ratios[-1] - ratios[-edge] <= EDGE_WIDTH * spread * edge / (EDGE_ROWS * len(ratios)):
            rule = Formula(target=name, step=search.steps[name], expression=base, by="*")
            residual = rule.residual(search.values)
            highest = float(residual[np.isfinite(residual)].max())
            digit = 10 ** (np.floor(np.log10(highest)) - 2)
            rule = replace(rule, high=round(float(np.ceil(highest / digit - 1e-9) * digit), 12))
            if _is_significant(rule, search, 10 * MIN_RISK):
                yield rule


def find_limits(search: Search) -> Iterator[Formula]:
    numbers = search.of_kind("number")
    for rule in itertools.chain(
        _orderings(search, search.of_kind("date")), _orderings(search, numbers), _ratio_bounds(search, numbers)
    ):
        pairs = itertools.permutations([rule.target, *rule.inputs])
        if not any(_follows(search, rule, target, other) for target, other in pairs):
            names = [rule.target, *rule.inputs]
            is_mutual = rule.by == "+" and all(name in numbers and name in search.own for name in names)
            free = [(name, search.steps[name], *search.ends(name)) for name in names[: 1 + is_mutual]]
            yield replace(rule, adjustable=tuple(free))


def _follows(search: Search, limit: Formula, target: str, other: str) -> bool:
    """Whether a formula between the two columns keeps the limit by itself, whatever residual is drawn."""
    if target not in search.settled or not _roots(search, other) <= search.sources([target]):
        return False
    if len((rule := search.formulas(target)[0]).levels) == 1:
        return True
    drawn = rule.rebuilt(search.sample, np.roll(search.sample[rule.field or ""], 1))
    return bool(limit.keeps(search.sample | {target: drawn}).all())


def _roots(search: Search, name: str) -> set[str]:
    return {each for each in search.sources([name]) if each not in search.settled} if name in search.settled else {name}
