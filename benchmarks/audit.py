"""The privacy audit of the default recipe, the paper's recipe and SMOTE, and the lookup attack on every table.

python benchmarks/audit.py FOLDER lookup [NAME...]
python benchmarks/audit.py FOLDER METHOD [NAME...]

FOLDER holds manifest.json and the tables that it lists. METHOD is default, speed, paper or smote.
The method speed is the default with its speed model.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sdv.metadata import Metadata
from sklearn.metrics import roc_auc_score

from sdv_tabddpm.evaluation import audit
from sdv_tabddpm.evaluation.methods import base_settings, fitted
from sdv_tabddpm.evaluation.model_attacks import listed_numbers
from sdv_tabddpm.table.columns import Declared
from sdv_tabddpm.table.encoding import encode_table
from sdv_tabddpm.table.preparation import prepare

TABLES = ["diabetes", "insurance", "abalone", "wilt", "churn2", "adult"]
FITTED_ROWS, HELD_OUT_ROWS = 2_000, 1_500  # the most
ATTACKS = ("loss", "many_rows", "speed", "contents", "rows")  # each has two cells: at 10% and at 1%
# The paper's recipe has 30,000 steps.
SETTINGS: dict[str, dict[str, Any]] = {"paper": {"train_steps": 5_000}, "speed": {"optimize": "speed"}}


def load(folder: Path, name: str) -> tuple[pd.DataFrame, list[str], str]:
    """The rows in a random order, the categorical columns and the target."""
    entry = json.loads((folder / "manifest.json").read_text())["tables"][name]
    rows = pd.read_csv(folder / entry["file"], float_precision="round_trip").drop(columns="split")
    categorical = entry["categorical_columns"] + [entry["target"]] * (entry["task"] != "regression")
    return rows.sample(frac=1, random_state=0, ignore_index=True), categorical, entry["target"]


def lookup(folder: Path, name: str) -> str:
    """Curves and rules are chosen before training, so none is needed."""
    rows, categorical, _ = load(folder, name)
    is_member = np.arange(len(rows)) < 0.7 * len(rows)
    declared = {column: Declared("category" if column in categorical else "number") for column in rows}
    table, numbers = prepare(rows[is_member], declared).without_transformers(), rows.drop(columns=categorical)
    layouts = (encode_table(table, None, None, as_paper=each, wants_rules=not each).layout for each in (False, True))
    counts = (listed_numbers(layout, {column: column for column in numbers}, numbers) for layout in layouts)
    return f"| {name} | {' | '.join(f'{roc_auc_score(is_member, each):.3f}' for each in counts)} |"


def _cell(figure: dict[str, float]) -> str:
    return "{:.0f} ({:.0f} to {:.0f})".format(*(round(100 * figure[end]) for end in ("value", "low", "high")))


def attack(folder: Path, name: str, method: str) -> str:
    rows, categorical, target = load(folder, name)
    columns = {column: {"sdtype": "categorical" if column in categorical else "numerical"} for column in rows}
    metadata = Metadata.load_from_dict({"tables": {"table": {"columns": columns}}})
    count = min(FITTED_ROWS, int(0.7 * len(rows)))
    recipe = "default" if method == "speed" else method
    settings = base_settings(recipe, target) | SETTINGS.get(method, {})
    synthesizer = fitted(recipe, settings, rows[:count], metadata)
    found = audit(synthesizer, rows[:count], test=rows[count : count + HELD_OUT_ROWS], sensitive=target).figures
    membership = found["membership"]
    cells = [
        _cell(membership[each][rate]) if each in membership else "" for each in ATTACKS for rate in ("at_10", "at_1")
    ]
    return f"| {name} | {count:,} | {method} | {' | '.join(cells)} | {_cell(found['inference'][target]['excess'])} |"


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    folder, method, names = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
    if method == "lookup":
        for name in names or json.loads((folder / "manifest.json").read_text())["tables"]:
            print(lookup(folder, name), flush=True)
    else:
        titles = [f"{each}, {rate}" for each in ATTACKS for rate in ("10%", "1%")]
        print(f"| Table | Rows | Method | {' | '.join(titles)} | Inference |")
        for name in names or TABLES:
            print(attack(folder, name, method), flush=True)
