"""Change drawn values so that they suit the values that cannot change."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..columns.layout import Flags, Floats
from .expressions import Values, on_grid
from .kinds import Exclusion, Formula, Rewrite, kept_exclusions, states_of

Fixed = dict[str, Flags]
SECANT_STEPS = 3
REACH = 0.1  # of a column's range
NEAR = 0.01  # SDV's: how near a float must come to a condition that the model cannot take


def next_chances(chances: Floats) -> Floats:
    """Other uniform draws, as good as independent of these."""
    scaled = chances * 1237.6180339887
    return scaled - np.floor(scaled)  # `% 1` gives the same, but slowly


def pick(weights: Floats, chances: Floats) -> np.ndarray:
    """For each row of weights, a position drawn by them."""
    running = weights.cumsum(axis=1)
    return (running <= chances[:, None] * running[:, -1:]).sum(axis=1).clip(max=weights.shape[1] - 1)


def repair(exclusions: Sequence[Exclusion], values: Values, settled: Fixed, needed: Fixed, chances: Floats) -> Values:
    """New values for the variables that have a forbidden state. Each gives way to earlier ones and to settled ones."""
    values, repaired, kept = dict(values), {}, kept_exclusions(exclusions, values)
    if all(keeps.all() for keeps in kept.values()):
        return {}
    sides = [(rule, side) for rule in exclusions for side in (0, 1)]
    ranks = {rule.names[side]: rule.ranks[side] for rule, side in sides}
    for name in sorted(ranks, key=ranks.__getitem__):
        own = [(rule, side) for rule, side in sides if rule.names[side] == name]
        binding = [(settled[rule.names[1 - side]] | bool(side)) & ~rule.exempt(values) for rule, side in own]
        is_wrong = np.any([~kept[rule] & binds for (rule, _), binds in zip(own, binding, strict=True)], axis=0)
        if not len(rows := np.flatnonzero(is_wrong & ~settled[name])):
            continue
        levels, weights = own[0][0].levels[own[0][1]], np.tile(own[0][0].shares[own[0][1]], (len(rows), 1))
        for (rule, side), binds in zip(own, binding, strict=True):
            others = states_of(values[rule.names[1 - side]][rows], rule.levels[1 - side])
            weights *= (rule.allowed if side else rule.allowed.T)[others] | ~binds[rows, None]
        weights[needed[name][rows], own[0][0].nulls[own[0][1]]] = 0
        states = pick(weights, (chances := next_chances(chances))[rows])
        # A state that is a range of values needs the network, so such a row is drawn again.
        is_usable = weights.any(axis=1) & ((states < len(levels)) | (states == len(levels) + 2))
        values[name] = repaired[name] = values[name].copy()
        values[name][rows[is_usable]] = np.append(levels, [np.nan] * 3)[states[is_usable]]
        for rule, _ in own:
            kept[rule][rows] = rule.suits({each: values[each][rows] for each in {*rule.names, *rule.columns}})
    return repaired


def change_signs(
    exclusions: Sequence[Exclusion], values: Values, settled: Fixed, ends: Mapping[str, tuple[float, float]]
) -> Values:
    """New values for numbers that have the wrong sign for their row, as goods on a credit note may."""
    values, changed = dict(values), {}
    for rule, name in [(each, name) for each in exclusions for name in each.names if name in ends]:
        if (is_wrong := ~rule.suits(values) & ~settled[name]).any():
            other = np.clip(-values[name], *ends[name])
            is_mended = is_wrong & (other * values[name] < 0) & rule.suits(values | {name: other})
            values[name] = changed[name] = np.where(is_mended, other, values[name])
    return changed


def reflect(limits: Sequence[Formula], values: Values, settled: Fixed, chances: Floats, *, is_last: bool) -> Values:
    """New values that lie as far inside their limits as the drawn ones lay outside, or the reverse for a class.

    Drawing such rows again would thin out all rows that are near a limit.
    """
    values, moved = dict(values), {}
    for rule in limits:
        (target, step, low, high), *others = rule.adjustable
        if not (is_wrong := ~rule.suits(values) & ~settled[target]).any():
            continue
        residual, edge = rule.exact_residual(values)[0], rule.low if np.isfinite(rule.low) else rule.high
        inside = on_grid(rule.rebuilt(values, 2 * edge - residual).clip(low, high), step)
        is_wrong &= np.isfinite(inside)
        # Numbers in order often form chains, in which each link would push the next one further. So the move is a step
        # shorter, either number may make it, and a row that needs a long one is drawn again.
        for other, other_step, lowest, highest in others:
            nearer = on_grid(inside - step * np.sign(inside - values[target]), step)
            inside = np.where(rule.suits(values | {target: nearer}), nearer, inside)
            is_wrong &= is_last | (np.abs(inside - values[target]) <= max(step, REACH * (high - low)))
            instead, chances = on_grid(values[other] + values[target] - inside, other_step), next_chances(chances)
            may_move = (chances < 0.5) & ~settled[other] & (lowest <= instead) & (instead <= highest)
            is_moved = is_wrong & may_move & rule.suits(values | {other: instead})
            values[other] = moved[other] = np.where(is_moved, instead, values[other])
            is_wrong &= ~is_moved
        values[target] = moved[target] = np.where(is_wrong, inside, values[target])
    return moved


def solve(
    rewrites: Mapping[str, Rewrite],
    drawn: Values,
    fixed: Fixed,
    forward: Callable[[Values, Fixed], Values],
    bounds: Mapping[str, tuple[float, float]],
    is_extreme: Fixed,
) -> dict[str, Flags]:
    """Where a formula's target is fixed, move free values that it is made from until it comes out, and fix those.

    Only for a target that `is_extreme` do they move beyond the values that are drawn, as far as their `bounds`.
    Returns, for each such formula, where it has come near.
    """
    is_near = {}
    for field, rule in rewrites.items():
        if not isinstance(rule, Formula) or not rule.adjustable or not fixed[rule.target].any():
            continue

        def miss(values: Values, held: Fixed, rule: Formula = rule, field: str = field) -> Floats:
            return rule.rebuilt(forward(values, held), values[field]) - drawn[rule.target]

        missed = miss(drawn, fixed)
        is_open = fixed[rule.target] & (np.abs(missed) > rule.step / 2)
        given = dict(fixed)
        if len(rule.adjustable) == 1:  # then it is bound by the target, also where it need not move
            name, rows = rule.adjustable[0][0], fixed[rule.target] & ~is_open & np.isfinite(missed)
            drawn[name], fixed[name] = np.where(rows, forward(drawn, fixed)[name], drawn[name]), fixed[name] | rows
        for name, step, *ends in [*rule.adjustable, *rule.adjustable[:1]]:  # the finest takes up what the others leave
            rows = is_open & ~given[name] & ~np.isnan(drawn[name])
            if name in rule.weak and rows.any():
                rows &= ~rule.keeps(forward(drawn, fixed))
            if not rows.any():
                continue
            held, start = fixed | {name: fixed[name] | rows}, forward(drawn, fixed)[name]
            offset = np.where(start % 1 == 0, start % step, 0) if step > 1 else 0  # every Monday is a grid too
            point, error = start + max(step, (ends[1] - ends[0]) / 50), missed
            low, high = np.where(is_extreme[rule.target], np.c_[list(bounds[name])], np.c_[ends])
            with np.errstate(all="ignore"):
                for _ in range(SECANT_STEPS):
                    new_error = miss(drawn | {name: np.where(rows, point, drawn[name])}, held)
                    shift = np.nan_to_num(new_error * (point - start) / (new_error - error), posinf=0, neginf=0)
                    start, error, point = point, new_error, np.clip(point - shift, low, high)
            point = on_grid(point - offset, step) + offset
            error = miss(drawn | {name: np.where(rows, point, drawn[name])}, held)
            rows &= np.abs(error) < np.abs(missed)
            if name in rule.weak:  # it would go all the way to its end for next to nothing
                rows &= rule.keeps(forward(drawn | {name: np.where(rows, point, drawn[name])}, held))
            drawn[name], fixed[name] = np.where(rows, point, drawn[name]), fixed[name] | rows
            missed = np.where(rows, error, missed)
            is_open &= ~(rows & rule.keeps(forward(drawn, fixed)))
        is_near[field] = np.abs(missed) <= np.where(rule.is_dated, rule.step, NEAR * np.abs(drawn[rule.target]))
    return is_near


def solve_by_entries(rewrites: Mapping[str, Rewrite], drawn: Values, fixed: Fixed, values: Values) -> None:
    """Where the rebuilt `values` miss a formula's fixed target, fix an input to a lookup's entry that gives it."""
    lookups = {rule.target: rule for rule in rewrites.values() if isinstance(rule, Formula) and rule.is_lookup}
    for rule in rewrites.values():
        for name in [name for name in rule.inputs if name in lookups] if len(rule.levels) == 1 else []:
            is_open = fixed[rule.target] & ~fixed[name] & ~rule.keeps(values) & (rule.target not in lookups)
            for entry in np.unique(lookups[name].expression[1]["values"]) if is_open.any() else ():
                fits = is_open & rule.keeps(values | {name: np.full(len(is_open), entry)})
                drawn[name], fixed[name] = np.where(fits, entry, drawn[name]), fixed[name] | fits


def solve_lookups(rewrites: Mapping[str, Rewrite], drawn: Values, fixed: Fixed, chances: Floats) -> None:
    """Where a lookup's target is fixed and the drawn keys miss it, take any keys that give it, and fix those."""
    for rule in reversed(list(rewrites.values())):
        if not isinstance(rule, Formula) or not rule.is_lookup or rule.expression[2:] != rule.inputs:
            continue
        table, rows = rule.expression[1], np.flatnonzero(fixed[rule.target] & ~rule.keeps(drawn))
        keys = dict(zip(rule.inputs, map(np.array, table["keys"]), strict=True))
        fits = drawn[rule.target][rows, None] == table["values"]
        for name, listed in keys.items():
            fits &= (drawn[name][rows, None] == listed) | ~fixed[name][rows, None]
        entries, rows = pick(fits * 1.0, chances[rows])[fits.any(axis=1)], rows[fits.any(axis=1)]
        for name, listed in keys.items():
            drawn[name], fixed[name] = drawn[name].copy(), fixed[name].copy()
            drawn[name][rows], fixed[name][rows] = listed[entries], True
