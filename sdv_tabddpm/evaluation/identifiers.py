"""Whether the fitted people's names, ids and lone values come back more often than those of held-out people."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from tabddpm_onnx.core.columns.layout import Floats
from tabddpm_onnx.core.families.keys import Key

from ..detect.keyless import NOT_OF_PEOPLE
from ..schema.entities import NOBODY, Entities, codes_of, combined
from ..table.crowd import COMMON
from .people import Side

COUNTED_SHARE = 0.5  # of the numbers in its range: a column that has so many only counts, and any copy repeats it
TELLING = 0.2  # of the people have their own value, if a number or a combination tells them apart
COMBINED = 4  # columns of an entity, those of the most values, are tried in twos and threes
SHUFFLES = 8  # a single one adds as much noise as the rows have

Returned = dict[str, dict[str, float]]


def _only_counts(values: pd.Series) -> bool:
    """As 1, 2, 3 and C001, C002 do."""
    values = values.dropna().drop_duplicates()
    if values.dtype.kind == "f":
        return bool(len(values) and (values % 1 == 0).all() and len(values) > COUNTED_SHARE * np.ptp(values))
    parts = values.astype(str).str.extract(r"^(\D*)(\d{1,15})$")
    if parts.empty or parts[1].isna().any() or len(parts) < COMMON * parts[0].nunique():
        return False
    return bool(len(parts) > COUNTED_SHARE * parts[1].astype("int64").groupby(parts[0]).agg(np.ptp).sum())


def _standard_score(surplus: float, residuals: Floats, chances: Floats) -> float:
    """Of a sum of `residuals`, each taken with its chance, from the likelihood ratio.

    The sum over its deviation would be alarmed by one odd person among a few who are held out.
    """

    def exponent(tilt: float) -> float:
        return float(np.logaddexp(np.log1p(-chances), np.log(chances) + tilt * residuals).sum() - tilt * surplus)

    reach = 50 / (np.abs(residuals).max() or 1)
    least = minimize_scalar(exponent, bounds=(-reach, reach), method="bounded").fun
    return float(np.sign(surplus) * np.sqrt(max(0.0, -2 * least)))


def _excess(values: pd.DataFrame) -> dict[str, float] | None:
    """Mantel and Haenszel's comparison, of each person's share of values that come back.

    A common name is likelier to be made up by chance, so values are compared only with those of as many people.
    """
    people = values.groupby(["people", "group"], as_index=False)[["fitted", "back"]].mean()
    means = people.groupby("people")[["fitted", "back"]].transform("mean")
    people, means = (each[means["fitted"].between(0, 1, "neither")] for each in (people, means))
    if people.empty:
        return None
    residuals, chances = (people["back"] - means["back"]).to_numpy(), means["fitted"].to_numpy()
    surplus = float(residuals @ people["fitted"].to_numpy())
    excess = 100 * surplus / float(chances @ (1 - chances))
    return {"excess": excess, "z": _standard_score(surplus, residuals, chances)}


class Returns:
    """What synthetic rows have of the values that only real people, or only held-out ones, have."""

    def __init__(self, real: Side, fake: Side, test: Side, entities: Entities) -> None:
        self._coding, self._entities = real.coding, entities
        groups = np.concatenate([real.groups, real.count + test.groups])
        people = np.arange(len(groups)) if entities.clock else groups
        self._rows = pd.DataFrame({"group": groups, "person": people, "fitted": groups < real.count})
        self._codes = {}
        for name in (name for name in real.values if not (entities.clock and name == entities.clock.column)):
            cells = pd.concat([side.values[name] for side in (real, test, fake)], ignore_index=True)
            is_id = name in self._coding.left_out or real.values[name].nunique() > COUNTED_SHARE * real.count
            if not (is_id and any(_only_counts(each) for each in (cells[: len(groups)], cells[len(groups) :]))):
                self._codes[name] = codes_of(cells)

    def _values(self, columns: Key, *, beyond_parts: bool = False) -> pd.DataFrame:
        """A row for each that one side alone has. `beyond_parts` takes off what shuffled synthetic columns give."""
        random, count = np.random.default_rng(0), len(self._rows)
        shuffles = SHUFFLES * beyond_parts
        parts = [
            np.concatenate([codes, *(random.permutation(codes[count:]) for _ in range(shuffles))])
            for codes in map(self._codes.__getitem__, columns)
        ]
        codes, others = np.split(combined(parts), [count])
        made, *shuffled = np.split(others, 1 + shuffles)
        rows = self._rows[codes != NOBODY].groupby(codes[codes != NOBODY])
        values = rows.agg(group=("group", "first"), people=("person", "nunique"), fitted=("fitted", "mean"))
        back = 1.0 * values.index.isin(made) - sum(values.index.isin(each) / shuffles for each in shuffled)
        return values.assign(back=back)[values["fitted"].isin([0, 1])]

    def of_identifiers(self) -> Returned:
        """A thing's name, and a text, may be kept if it is common. A person's details may not."""
        things = {name for each in self._entities.found if each.is_thing for name in each.columns}
        found = {}
        for name in (name for name in self._coding.left_out if name in self._codes):
            values, may_be_kept = self._values((name,)), name in things or self._coding.sdtypes[name] in NOT_OF_PEOPLE
            found[name] = _excess(values[values["people"] < COMMON] if may_be_kept else values)
        return {name: each for name, each in found.items() if each}

    def _combinations(self) -> Iterator[Key]:
        """Within each entity, and within what is left of the rows. There a number by itself points at nobody."""
        learned = [name for name in self._codes if name in self._coding.entries]
        owned = [[name for name in each.columns if name in learned] for each in self._entities.found]
        free = [name for name in learned if not any(name in each for each in owned)]
        yield from ((name,) for name in learned if name in self._coding.categorical or name not in free)
        for names in [*owned, free]:
            finest = sorted(names, key=lambda name: -self._codes[name][: len(self._rows)].max())[:COMBINED]
            for size in (2, 3):
                yield from itertools.combinations([name for name in names if name in finest], size)
        yield from (tuple(names) for names in owned if len(names) > 3)

    def of_lone_values(self) -> Returned:
        """Labels, own numbers and dates, and combinations that one person alone has."""
        found, owned = {}, {name for each in self._entities.found for name in each.columns}
        for columns in self._combinations():
            lone = self._values(columns, beyond_parts=len(columns) > 1 and owned.isdisjoint(columns)).query(
                "people == 1"
            )
            is_label = len(columns) == 1 and columns[0] in self._coding.categorical
            if is_label or lone["group"].nunique() >= TELLING * self._rows["group"].nunique():
                found[" + ".join(columns)] = _excess(lone)
        return {name: each for name, each in found.items() if each}
