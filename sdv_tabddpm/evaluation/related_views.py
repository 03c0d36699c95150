"""Related tables as the measures see them: by family, and each parent with a summary of its children."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.dates import instants_at
from tabddpm_onnx.core.families.keys import ForeignKey, Tables, split_off

from ..adapter.detection import as_metadata
from ..related.links import main_first
from ..schema.dataset import LEARNED
from .coding import MIN_ROWS, Coding, hold_out

Entries = Mapping[str, Mapping[str, Any]]
FEWEST_ROOTS = 5 * MIN_ROWS  # a smaller parent's children are not told apart by family
SUMMED_COLUMNS = 20  # of a child


@dataclass(frozen=True)
class Related:
    """The real tables, which say how any others are seen."""

    tables: Tables
    entries: Mapping[str, Entries]  # without the foreign keys
    keys: list[ForeignKey]  # without cycles
    kept: Collection[str]

    def heads_families(self, name: str) -> bool:
        return name not in self.kept and len(self.tables[name]) >= FEWEST_ROOTS

    def main_key(self, name: str) -> ForeignKey | None:
        keys = [key for key in self.keys if key.child == name and self.heads_families(key.parent)]
        return next(iter(main_first(keys, self.tables, self.kept)), None)

    def families(self, name: str, tables: Tables) -> np.ndarray:
        """A number for each row's root, through its main parents. A row with no parent is its own."""
        own = np.arange(len(tables[name]))
        if not (key := self.main_key(name)):
            return own
        parents, above = key.parent_rows(tables[name], tables[key.parent]), self.families(key.parent, tables)
        return pd.factorize(np.where(parents < 0, -1 - own, np.append(above, 0)[parents]))[0]

    @cached_property
    def roots(self) -> list[str]:
        """Not a table that is only a second parent: to hold out its rows would break up other families."""
        mains = {key.parent for name in self.tables if (key := self.main_key(name))}
        seconds = {key.parent for key in self.keys} - mains
        heads = [name for name in self.tables if self.heads_families(name)]
        return [name for name in heads if not self.main_key(name) and name not in seconds]

    def split(self) -> tuple[dict[str, pd.DataFrame], dict[str, pd.DataFrame]]:
        """A fifth of the roots is held out, with all that descends from them."""
        numbers = {name: pd.DataFrame({"row": range(len(self.tables[name]))}) for name in self.roots}
        leaving = {name: rows["row"].isin(hold_out(rows)[1]["row"]).to_numpy() for name, rows in numbers.items()}
        gone = split_off(self.tables, self.keys, leaving)
        return (
            {name: rows[~gone[name]].reset_index(drop=True) for name, rows in self.tables.items()},
            {name: rows[gone[name]].reset_index(drop=True) for name, rows in self.tables.items()},
        )

    def evened(self, key: ForeignKey, fake: Tables) -> tuple[Tables, Tables]:
        """Both sides with as many children for each parent. Of a second or kept parent, only the scale decides that."""
        sides = self.tables, fake
        loads = [len(side[key.child]) / max(1, len(side[key.parent])) for side in sides]
        if key == self.main_key(key.child) or not min(loads):
            return sides
        real, made = (
            {**side, key.child: side[key.child].sample(frac=min(loads) / load, random_state=0, ignore_index=True)}
            for side, load in zip(sides, loads, strict=True)
        )
        return real, made

    def compared(self, name: str) -> dict[str, Mapping[str, Any]]:
        return {column: entry for column, entry in self.entries[name].items() if entry["sdtype"] in LEARNED}

    @cached_property
    def codings(self) -> dict[str, Coding]:
        names = [name for name, rows in self.tables.items() if self.compared(name) and len(rows) >= MIN_ROWS]
        metadata = {name: as_metadata({"columns": dict(self.entries[name])}) for name in names}
        return {name: Coding(self.tables[name], metadata[name], self.families(name, self.tables)) for name in names}

    def coded(self, name: str, tables: Tables) -> pd.DataFrame:
        is_coded = name in self.codings and len(tables[name]) >= MIN_ROWS
        return self.codings[name](tables[name]) if is_coded else pd.DataFrame(index=range(len(tables[name])))

    def joined(self, key: ForeignKey, tables: Tables) -> pd.DataFrame:
        """Coded children beside their coded parents."""
        parents = key.parent_rows(tables[key.child], tables[key.parent])
        above = self.coded(key.parent, tables).reindex(parents).reset_index(drop=True).add_prefix(f"{key.parent}.")
        return pd.concat([above, self.coded(key.child, tables).add_prefix(f"{key.child}.")], axis=1)[parents >= 0]

    def with_children(self, key: ForeignKey, tables: Tables) -> tuple[pd.DataFrame, Entries]:
        """A row for each parent."""
        parents = key.parent_rows(tables[key.child], tables[key.parent])
        summaries = {f"number of {key.child}": pd.Series(counts(key, tables))}
        for name, values in list(self.coded(key.child, tables).items())[:SUMMED_COLUMNS]:
            coding, path, groups = self.codings[key.child], f"{key.child}.{name}", values.groupby(parents)
            if name in coding.dates:
                for end, seconds in (("first", groups.min()), ("last", groups.max())):
                    summaries[f"{end} {path}"] = pd.Series(instants_at(seconds.round()), seconds.index)
            elif name in coding.categorical:
                summaries[f"different {path}"] = groups.nunique()
                for label in coding.common_labels(str(name))[:1]:
                    summaries[f"share of {path} = {label}"] = values.eq(0).groupby(parents).mean()
            else:
                summaries |= {f"mean {path}": groups.mean(), f"range of {path}": groups.max() - groups.min()}
        own = tables[key.parent][list(self.compared(key.parent))]
        rows = own.assign(**{name: each.reindex(own.index) for name, each in summaries.items()})
        kinds = {name: "datetime" if each.dtype.kind == "M" else "numerical" for name, each in summaries.items()}
        return rows, self.compared(key.parent) | {name: {"sdtype": sdtype} for name, sdtype in kinds.items()}


def counts(key: ForeignKey, tables: Tables) -> np.ndarray:
    """Of each parent's children."""
    parents = key.parent_rows(tables[key.child], tables[key.parent])
    return np.bincount(parents[parents >= 0], minlength=len(tables[key.parent]))
