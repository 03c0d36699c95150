"""Whether default fits of small tables learn, and copy, alike with every seed.

python benchmarks/small_tables.py FOLDER [NAME:ROWS...]

FOLDER holds NAME.csv.gz. Each seed fits other rows of the table, and the rest are held out.
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sdv.metadata import Metadata

from sdv_tabddpm import TabDDPMSynthesizer
from sdv_tabddpm.adapter.versions import as_sdv_takes, only_frame
from sdv_tabddpm.evaluation import privacy

CASES = [
    *("abalone:30", "churn2:30", "churn2:60", "abalone:150", "adult:150"),
    *("diabetes:491", "adult:500", "churn2:500", "insurance:1000"),
]
SEEDS = 10
DRAWN, HELD_OUT = 500, 1000  # rows
FEW_VALUES = 10  # a column with no more is a category
STRONG = 0.25  # a rank correlation


def correlations(rows: pd.DataFrame, table: pd.DataFrame) -> np.ndarray:
    """Spearman's, for each pair of columns, with text coded by its order of appearance in `table`."""
    text = table.select_dtypes(exclude="number")
    coded = rows.assign(**{name: pd.Index(text[name].unique()).get_indexer(rows[name]) for name in text})
    return np.asarray(coded.rank().corr().fillna(0))[np.triu_indices(table.shape[1], 1)]


def measure(table: pd.DataFrame, rows: int, seed: int) -> dict[str, float]:
    is_number = {name: values.dtype.kind in "if" and values.nunique() > FEW_VALUES for name, values in table.items()}
    columns = {name: {"sdtype": "numerical" if is_number[name] else "categorical"} for name in table}
    metadata = Metadata.load_from_dict({"tables": {"table": {"columns": columns}}})
    shuffled = table.sample(frac=1, random_state=seed, ignore_index=True)
    real, unseen = shuffled[:rows], shuffled[rows : rows + HELD_OUT]
    synthesizer = TabDDPMSynthesizer(metadata, random_state=seed)
    synthesizer.fit(as_sdv_takes(real, metadata))
    fake = only_frame(synthesizer.sample(DRAWN))

    whole = correlations(table, table)
    links = whole * (np.abs(whole) >= STRONG)
    # Copying depends on the ratio of held-out rows to real ones, so it is taken at the usual one to four.
    part = max(10, rows // 4)
    parts = [unseen[first : first + part] for first in range(0, len(unseen) - part + 1, part)[:3]]
    return {
        "steps": synthesizer.get_loss_values()["Step"].max(),
        "links": correlations(fake, table) @ links / (correlations(real, table) @ links),
        "copying": np.array([privacy(real, fake, metadata, test=each).copying for each in parts]).mean(),
        "clones": privacy(real, fake, metadata, test=unseen).clones or 0.0,
    }


def line(folder: Path, case: str) -> str:
    name, rows = case.split(":")
    table = pd.read_csv(folder / f"{name}.csv.gz").drop(columns="split", errors="ignore")
    found = pd.DataFrame([measure(table, int(rows), seed) for seed in range(SEEDS)])
    cells = [
        f"{found[figure].mean():.{digits}f} ({found[figure].min():.{digits}f} to {found[figure].max():.{digits}f})"
        for figure, digits in {"steps": 0, "links": 2, "copying": 2, "clones": 1}.items()
    ]
    return f"| {name} | {int(rows):,} | {' | '.join(cells)} |"


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print("| Table | Rows | Steps | Links | Copying | Clones |\n|---|--:|--:|--:|--:|--:|")
    for case in sys.argv[2:] or CASES:
        print(line(Path(sys.argv[1]), case), flush=True)
