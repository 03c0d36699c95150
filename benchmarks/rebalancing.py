"""Whether added rows of the rarest class train a better classifier: ours, against duplicates and SMOTE's.

python benchmarks/rebalancing.py TABLE...

Each table has the file beside it that `sdv-tabddpm benchmark` reads, with a "target".
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sdv.sampling import Condition

from sdv_tabddpm.adapter.versions import only_frame
from sdv_tabddpm.cli.benchmark_tables import read_benchmark_table
from sdv_tabddpm.evaluation.coding import hold_out
from sdv_tabddpm.evaluation.efficiency import Task
from sdv_tabddpm.evaluation.methods import drawn, fitted

SEEDS = 3  # each has its own added rows and its own CatBoost


def compare(path: Path) -> dict[str, object]:
    table = read_benchmark_table(path)
    # CatBoost stops on real rows that no method has seen.
    train, validation = hold_out(table.real)
    task = Task(table.coding, table.target, table.unseen, table.coding(validation))
    counts = train[table.target].value_counts()
    rare, missing = train[train[table.target] == counts.idxmin()], int(counts.max() - counts.min())
    ours, smote = fitted("default", {}, train, table.metadata), fitted("smote", {}, rare, table.metadata)
    condition = Condition({table.target: counts.idxmin()}, missing)
    additions = {
        "Nothing added": lambda seed: rare[:0],
        "Duplicates": lambda seed: rare.sample(missing, replace=True, random_state=seed),
        "SMOTE": lambda seed: drawn(smote, missing),
        "Ours": lambda seed: only_frame(ours.sample_from_conditions([condition])),
    }
    result: dict[str, object] = {"Table": table.name, "Rare": f"{counts.min()} of {counts.sum():,}"}
    for name, added in additions.items():
        samples = (table.coding(pd.concat([train, added(seed)], ignore_index=True)) for seed in range(SEEDS))
        scores = [task.score(rows, "catboost", None, seed) for seed, rows in enumerate(samples)]
        result[name] = f"{np.mean(scores):.3f} ± {np.std(scores):.3f}"
    return result


if __name__ == "__main__":
    print(pd.DataFrame(map(compare, map(Path, sys.argv[1:]))).to_string(index=False))
