"""Whether the real rows' people, events and things are still whole in the synthetic ones, and a series still one."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.layout import Floats, Positions

from ..detect.twins import rank_correlation
from ..measures import fidelity
from ..related.chains import EXPLAINED, MOST_NUMBERS, NEAR
from ..schema.entities import NOBODY, Entities, Entity, codes_of, combined
from .chance import error_by_chance
from .people import Side

ALIKE = 0.5  # the correlation of neighbouring rows, from which a copy must keep it
FEWEST_PAIRS = 30  # of neighbouring rows

Pairs = tuple[Positions, Positions]  # earlier rows, and the next of each


def _cut(side: Side, rows: int) -> Side:
    """Whole people, who have about so many rows."""
    turns = np.random.default_rng(0).permutation(side.count)[side.groups]
    return side.where(turns <= np.sort(turns)[rows - 1])


def _agreement(values: pd.DataFrame, numbers: Positions) -> float:
    """The share of an entity's later rows that agree with its first, as a mean over entities."""
    cells = pd.Series(combined([codes_of(values[name]) for name in values]))[numbers != NOBODY]
    rows = cells.groupby(whose := pd.Series(numbers))
    agrees = cells.eq(rows.transform("first"))[rows.cumcount() > 0]
    return float(agrees.groupby(whose).mean().mean()) if len(agrees) else 0.0


def _neighbours(side: Side, numbers: Positions, date: str | None) -> Pairs:
    order = np.lexsort([*([side.coded[date].to_numpy()] if date else []), numbers])
    is_next = (np.diff(numbers[order]) == 0) & (numbers[order][1:] != NOBODY)
    return order[:-1][is_next], order[1:][is_next]


def _likeness(side: Side, pairs: Pairs, name: str) -> float:
    return rank_correlation(*(side.coded[name].to_numpy()[rows] for rows in pairs))


def _following(side: Side, pairs: Pairs, name: str, numbers: list[str]) -> float:
    """The share of a column's steps that are as large as another number of either row, as a balance's are."""
    steps: Floats = np.abs(np.subtract(*(side.coded[name].to_numpy()[rows] for rows in pairs)))[:, None]
    amounts = side.coded[[each for each in numbers if each != name]].abs().to_numpy()
    gaps = np.abs(np.hstack([amounts[rows] for rows in pairs]) - steps)
    return float((gaps < NEAR * steps).any(axis=1).sum() / max(1, len(steps)))


def _from_row_to_row(sides: list[Side], numbers: list[Positions], free: list[str], *, is_timed: bool) -> dict[str, Any]:
    """Among the `free` columns, which no entity owns: the real and the synthetic figure of each that has a memory."""
    coding = sides[0].coding
    date = next((name for name in free if name in coding.dates), None) if is_timed else None
    measures = [name for name in free if name not in (*coding.dates, *coding.categorical)]
    pairs = [_neighbours(side, each, date) for side, each in zip(sides, numbers, strict=True)]
    if len(pairs[0][0]) < FEWEST_PAIRS:
        return {"likeness": {}, "following": {}}
    both, amounts = list(zip(sides, pairs, strict=True)), measures[:MOST_NUMBERS] * is_timed
    likeness = {name: [_likeness(*each, name) for each in both] for name in measures}
    following = {name: [_following(*each, name, amounts) for each in both] for name in amounts}
    # Small counts meet by chance, whichever rows are paired.
    strangers = np.random.default_rng(0).permutation(pairs[0][0]), pairs[0][1]
    by_chance = {name: _following(sides[0], strangers, name, amounts) for name in amounts}
    return {
        "likeness": {name: each for name, each in likeness.items() if each[0] >= ALIKE},
        "following": {name: each for name, each in following.items() if each[0] - by_chance[name] >= EXPLAINED},
    }


def _size_error(real: pd.DataFrame, fake: pd.DataFrame) -> float:
    return fidelity.shape_error(real, fake, ()) if len(real) and len(fake) else 100.0


def _entity(entity: Entity, entities: Entities, real: Side, fake: Side) -> dict[str, Any]:
    sides, rows = [real, fake], min(len(real.coded), len(fake.coded))
    if entity.is_thing:  # more rows bring no more products, but more rows to each
        sides = [_cut(side, rows) for side in sides]
    numbers = [entities.numbers(side.values, entity.name) for side in sides]
    sizes = [pd.DataFrame({"rows": np.bincount(each[each != NOBODY])}, dtype=float) for each in numbers]
    distinct, firsts = np.unique(numbers[0], return_index=True)
    owners, scale = sides[0].groups[firsts[distinct != NOBODY]], len(sides[1].coded) / len(sides[0].coded)
    shares = [np.bincount(each, minlength=sides[0].count) / len(each) for each in (owners, sides[0].groups)]
    parents = [name for each in entity.parents for name in entities[each].key]
    own = [name for name in (*entity.columns, *parents) if name not in entity.key and name in fake.given]
    owned = {name for each in entities.found for name in each.columns}
    is_timed = not (entity.is_thing or entity.is_optional)  # or else its rows lie scattered among other people's
    free = [name for name in (real.coded.columns if is_timed else entity.usual) if name in real.coded]
    return {
        "count": [len(each) for each in sizes],
        "expected": scale * len(sizes[0]),
        "sizes": _size_error(*sizes),
        "noise": {
            "count": float(np.linalg.norm(shares[0] - shares[1]) * np.sqrt(1 + 1 / scale)),
            "sizes": error_by_chance(_size_error, sizes[0], owners, round(scale * len(sizes[0]))),
            "neighbours": float(np.sqrt(sum(1 / side.independent_rows for side in sides))),
        },
        "columns": own,
        "agreement": own and [_agreement(side.values[own], each) for side, each in zip(sides, numbers, strict=True)],
        **_from_row_to_row(sides, numbers, [name for name in free if name not in owned], is_timed=is_timed),
    }


def _series(column: str, real: Side, fake: Side) -> dict[str, Any]:
    """Real rows that stand in order must be followed in that too."""
    moments = [side.coded[column] for side in (real, fake)]
    is_ordered = moments[0].is_monotonic_increasing or moments[0].is_monotonic_decreasing
    steps = [np.diff(each if is_ordered else each.sort_values()).round(3) for each in moments]
    numbers = [np.zeros(len(each), np.int64) for each in moments]
    return {
        "column": column,
        "steps": float(np.isin(steps[1], steps[0]).mean()),
        "noise": {"neighbours": float(np.sqrt(sum(1 / len(each) for each in moments)))},
        **_from_row_to_row([real, fake], numbers, [column, *real.coded.drop(columns=column)], is_timed=True),
    }


def wholeness(entities: Entities, real: Side, fake: Side) -> dict[str, Any]:
    """A pair is of the real and the synthetic figure. An entity whose key the synthetic rows lack has none."""
    return {
        "entities": {
            each.name: _entity(each, entities, real, fake) if set(each.key) <= set(fake.given) else None
            for each in entities.found
        },
        "series": entities.clock and _series(entities.clock.column, real, fake),
    }
