"""Benchmark tables and the methods that are fitted on them.

A table is NAME.parquet, whose `split` column marks test rows with "test", beside NAME.json:
{"target": COLUMN, "categorical": [COLUMN, ...]}.
"""

from __future__ import annotations

import json
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sdv import single_table
from sdv.metadata import Metadata

from sdv_tabddpm import TabDDPMSynthesizer
from sdv_tabddpm._sdv_versions import as_sdv_takes

METHODS = {
    "tabddpm": partial(TabDDPMSynthesizer, random_state=0),
    "copula": single_table.GaussianCopulaSynthesizer,
    "tvae": single_table.TVAESynthesizer,
    "ctgan": single_table.CTGANSynthesizer,
}


@dataclass(frozen=True)
class Table:
    train: pd.DataFrame
    test: pd.DataFrame
    categorical: list[str]
    target: str

    def coded(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Floats throughout: a category becomes its position among the training table's."""
        codes = {name: pd.Index(self.train[name].unique()).get_indexer(rows[name]) + 1 for name in self.categorical}
        return rows.assign(**codes)[list(self.train)].astype(np.float64)

    def fit(self, method: str, **options: Any) -> tuple[Any, float]:
        """The fitted synthesizer, and the seconds that it took."""
        columns = {name: {"sdtype": "categorical" if name in self.categorical else "numerical"} for name in self.train}
        metadata = Metadata.load_from_dict({"tables": {"table": {"columns": columns}}})
        synthesizer, started = METHODS[method](metadata, **options), time.perf_counter()
        synthesizer.fit(as_sdv_takes(self.train, metadata))
        return synthesizer, time.perf_counter() - started


def load(path: Path) -> Table:
    rows = pd.read_parquet(path)
    is_test = rows.pop("split") == "test"
    train, test = (rows[chosen].reset_index(drop=True) for chosen in (~is_test, is_test))
    return Table(train, test, **json.loads(path.with_suffix(".json").read_text()))
