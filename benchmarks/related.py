"""Related tables and sequences: ours beside HMA or PAR, and beside real families that no method saw.

python benchmarks/related.py FOLDER NAME... [--methods ours,speed,sdv] [--roots N] [--par-epochs N] [--seed N]

FOLDER/NAME holds metadata.json and TABLE.csv.gz. A parent of under 250 rows is a reference table. A fifth of the roots
are held out with all their descendants, to measure copying. Each other figure is the worst over the set's tables.
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.stats import ks_2samp
from sdv.metadata import Metadata
from sdv.multi_table import HMASynthesizer
from sdv.sequential import PARSynthesizer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GroupKFold, cross_val_score

from sdv_tabddpm import TabDDPMMultiTableSynthesizer, TabDDPMSequenceSynthesizer
from sdv_tabddpm.evaluation import privacy
from tabddpm_onnx import Sampler

REFERENCE_ROWS = 250
HELD_OUT = 0.2
JUDGED_ROWS = 8_000  # of each side
COMMON_CATEGORIES = 8  # whose shares describe a family
CONTEXT = "context"  # the parent table that sequences are given

Tables = dict[str, pd.DataFrame]


class Dataset:
    """A set of sequences counts as two tables."""

    def __init__(self, folder: Path) -> None:
        self.metadata = json.loads((folder / "metadata.json").read_text())
        self.specs = dict(self.metadata["tables"])
        read = {"keep_default_na": False, "na_values": [""]}
        given = {name: pd.read_csv(folder / f"{name}.csv.gz", **read) for name in self.specs}
        self.links = [
            (each["child_table_name"], each["child_foreign_key"], each["parent_table_name"])
            for each in self.metadata.get("relationships", [])
        ]
        self.name = next(iter(given))
        self.key = self.specs[self.name].get("sequence_key")
        if self.key:
            values = given[self.name].groupby(self.key).nunique(dropna=False).max()
            self.context = list(values.index[values == 1])
            self.links = [(self.name, self.key, CONTEXT)]
            self.specs[CONTEXT] = {"columns": self.specs[self.name]["columns"], "primary_key": self.key}
        self.real = self.as_tables(given)
        self.references = sorted(
            {parent for *_, parent in self.links if len(self.real[parent]) < REFERENCE_ROWS} - {CONTEXT}
        )
        drawn = sorted(
            (link for link in self.links if link[2] not in self.references), key=lambda link: len(self.real[link[2]])
        )
        self.main = {child: (key, parent) for child, key, parent in drawn}
        self.judged = [name for name in self.real if name not in self.references]
        self.root = next(name for name in self.judged if name not in self.main)

    def as_tables(self, given: Tables) -> Tables:
        if not self.key:
            return given
        rows = given[self.name]
        context = rows[[self.key, *self.context]].drop_duplicates(self.key, ignore_index=True)
        return {CONTEXT: context, self.name: rows.drop(columns=self.context)}

    def as_given(self, tables: Tables) -> Tables:
        if not self.key:
            return tables
        return {self.name: tables[self.name].merge(tables[CONTEXT])[list(self.specs[self.name]["columns"])]}

    def keys(self, tables: Tables, name: str) -> pd.Series:
        return tables[name][self.specs[name]["primary_key"]]

    def roots_of(self, tables: Tables, name: str) -> pd.Series:
        if name not in self.main:
            return tables[name].index.to_series()
        key, parent = self.main[name]
        return tables[name][key].map(self.roots_of(tables, parent).set_axis(self.keys(tables, parent))).fillna(-1)

    def part(self, roots: Any) -> Tables:
        chosen = {name: self.real[name][self.roots_of(self.real, name).isin(roots)] for name in self.judged}
        return self.real | {name: frame.reset_index(drop=True) for name, frame in chosen.items()}

    def numbers(self, tables: Tables, name: str) -> pd.DataFrame:
        """A category becomes its rank among the real ones."""
        columns = {}
        for column, values in tables[name].items():
            spec = self.specs[name]["columns"][column]
            if spec["sdtype"] == "datetime":
                columns[column] = (pd.to_datetime(values, format=spec.get("datetime_format")) - pd.Timestamp(0)).dt.days
            elif spec["sdtype"] in ("categorical", "boolean"):
                columns[column] = self.real[name][column].value_counts().index.get_indexer(values)
            else:
                columns[column] = values.isna() if spec["sdtype"] == "id" else values
        return pd.DataFrame(columns).astype(float)

    def with_parents(self, tables: Tables, name: str) -> pd.DataFrame:
        parts = [self.numbers(tables, name)]
        for _, key, parent in (link for link in self.links if link[0] == name):
            theirs = self.with_parents(tables, parent).set_axis(self.keys(tables, parent)).reindex(tables[name][key])
            parts.append(theirs.reset_index(drop=True).add_prefix(f"{key} "))
        return pd.concat(parts, axis=1)

    def with_children(self, tables: Tables, name: str) -> pd.DataFrame:
        parts = [self.numbers(tables, name)]
        for child, key, _ in (link for link in self.links if link[2] == name):
            rows, own, heads = self.with_children(tables, child), self.numbers(tables, child), tables[child][key]
            specs = self.specs[child]["columns"]
            categories = [each for each in own if specs[each]["sdtype"] in ("categorical", "boolean")]
            shares = {f"{each} {rank}": own[each] == rank for each in categories for rank in range(COMMON_CATEGORIES)}
            summaries = [
                rows.drop(columns=categories).assign(**shares).groupby(heads).mean(),
                *(own.drop(columns=categories).groupby(heads).agg(how) for how in ("std", "min", "max")),
                own.groupby(heads).nunique(),
                heads.value_counts().rename("count").to_frame(),
            ]
            wide = pd.concat(
                [each.add_prefix(f"{child} {key} {place} ") for place, each in enumerate(summaries)], axis=1
            )
            parts.append(wide.reindex(self.keys(tables, name)).reset_index(drop=True))
        return pd.concat(parts, axis=1)

    def with_steps(self, tables: Tables, name: str) -> pd.DataFrame:
        rows = self.numbers(tables, name)
        return rows.join(rows.groupby(tables[name][self.key]).diff(), rsuffix=" step")[
            tables[name][self.key].duplicated()
        ]

    def detection(self, real: Tables, fake: Tables, view: Any, name: str) -> float:
        """A family stays in one fold, or the trees would win by remembering it."""
        sides = [view(side, name) for side in (real, fake)]
        sides = [side.sample(min(JUDGED_ROWS, *map(len, sides)), random_state=0) for side in sides]
        roots = [2 * self.roots_of(tables, name)[sides[side].index] + side for side, tables in enumerate((real, fake))]
        rows, is_fake = pd.concat(sides).fillna(-1e9), np.repeat([0, 1], len(sides[0]))
        trees, folds = (
            HistGradientBoostingClassifier(early_stopping=False, random_state=0),
            GroupKFold(3, shuffle=True, random_state=0),
        )
        return float(cross_val_score(trees, rows, is_fake, groups=pd.concat(roots), cv=folds, scoring="roc_auc").mean())

    def figures(self, real: Tables, fake: Tables) -> Iterator[tuple[str, float]]:
        for child, key, parent in self.links:
            keys = self.keys(fake, parent)
            yield "broken keys", keys.duplicated().sum() + (~fake[child][key].dropna().isin(keys)).sum()
            if parent not in self.references:
                counts = (
                    side[child][key].value_counts().reindex(self.keys(side, parent), fill_value=0)
                    for side in (real, fake)
                )
                yield "counts", ks_2samp(*counts, method="asymp").statistic
        for name in self.judged:
            yield "table", self.detection(real, fake, self.numbers, name)
            if any(parent == name for *_, parent in self.links):
                yield "family", self.detection(real, fake, self.with_children, name)
            if any(child == name for child, *_ in self.links):
                yield "joined", self.detection(real, fake, self.with_parents, name)
        if self.key:
            yield "pairs", self.detection(real, fake, self.with_steps, self.name)

    def copying(self, real: Tables, fake: Tables, unseen: Tables) -> dict[str, float | None]:
        """As for a single table, on each root with the aggregates of its descendants."""
        sides = [self.with_children(side, self.root) for side in (real, fake, unseen)]
        names = list(sides[0].columns[sides[0].nunique() > 1])
        specs = self.specs[self.root]["columns"]
        kinds = {
            name: "categorical" if specs.get(name, {}).get("sdtype") == "categorical" else "numerical" for name in names
        }
        metadata = Metadata.load_from_dict(
            {"tables": {"roots": {"columns": {name: {"sdtype": kinds[name]} for name in names}}}}
        )
        found = privacy(sides[0][names], sides[1][names], metadata, test=sides[2][names], person=False)
        return {"copying": found.copying, "clones": found.clones}


def fit(dataset: Dataset, real: Tables, method: str, arguments: argparse.Namespace) -> Any:
    metadata = Metadata.load_from_dict(dataset.metadata)
    if dataset.key and method == "ours":
        synthesizer = TabDDPMSequenceSynthesizer(metadata, context_columns=dataset.context, random_state=arguments.seed)
    elif dataset.key:
        synthesizer = PARSynthesizer(metadata, context_columns=dataset.context, epochs=arguments.par_epochs)
    elif method == "ours":
        options = {"reference_tables": dataset.references, "random_state": arguments.seed}
        synthesizer = TabDDPMMultiTableSynthesizer(metadata, verbose=False, **options)
    else:
        synthesizer = HMASynthesizer(metadata, verbose=False)
    synthesizer.fit(dataset.as_given(real))
    return synthesizer


def synthesize(
    dataset: Dataset, real: Tables, method: str, arguments: argparse.Namespace, fits: dict[str, Any]
) -> tuple[Tables, dict[str, float]]:
    """The method `speed` is the speed export of ours. After `ours`, its fit's time is that of the export alone."""
    started, kind, roots = time.process_time(), "ours" if method == "speed" else method, len(real[dataset.root])
    synthesizer = fits[kind] = fits.get(kind) or fit(dataset, real, kind, arguments)
    if method == "speed":
        with tempfile.TemporaryDirectory() as folder:
            synthesizer.export_onnx(path := Path(folder, "speed.onnx"), optimize="speed")
            sampler = Sampler(path, threads=1)
    fitted = time.process_time()
    if method == "speed":
        fake = sampler.sample(roots)
    else:
        fake = synthesizer.sample_sequences(roots) if dataset.key else synthesizer.sample_scale(1.0)
    return dataset.as_tables(fake), {"fit s": fitted - started, "sample s": time.process_time() - fitted}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--methods", default="real,ours,sdv", help="real is one half of the roots against the other")
    parser.add_argument("--roots", type=int, help="use only so many, and hold out as many of the others")
    parser.add_argument("--par-epochs", type=int, default=128)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    for name in arguments.names:
        dataset = Dataset(arguments.folder / name)
        shuffled = np.random.default_rng(arguments.seed).permutation(len(dataset.real[dataset.root]))
        roots, spare = np.split(shuffled, [arguments.roots or len(shuffled)])
        held_out, fitted = np.split(roots, [round(HELD_OUT * len(roots))])
        # Against a few dozen roots, copying is mostly the luck of which ones they are.
        unseen, real = dataset.part(np.append(held_out, spare[: len(roots)])), dataset.part(fitted)
        fits: dict[str, Any] = {}
        for method in arguments.methods.split(","):
            if method == "real":
                sides, more = tuple(map(dataset.part, np.array_split(roots, 2))), {}
            else:
                try:
                    fake, seconds = synthesize(dataset, real, method, arguments, fits)
                except Exception as error:  # HMA refuses deep schemas
                    print(name, method, f"failed: {error!r:.200}", flush=True)
                    continue
                sides, more = (real, fake), dataset.copying(real, fake, unseen) | seconds
            worst = pd.DataFrame(dataset.figures(*sides)).groupby(0, sort=False)[1].max()
            print(
                name,
                method,
                json.dumps({key: round(value, 3) for key, value in (dict(worst) | more).items()}),
                flush=True,
            )


if __name__ == "__main__":
    main()
