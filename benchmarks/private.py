"""Differentially private rows at several ε, from us or from a peer, and their scores.

python benchmarks/private.py FOLDER OUTPUT [--peer | --score] [--train-steps N] [--epsilons E...] [NAME...]

FOLDER holds manifest.json and the tables, whose `split` column marks the test rows. Each run writes
OUTPUT/NAME-EPSILON-METHOD.csv, with as many rows as were fitted, and `--score` measures the files that are there. Our
methods are `marginals`, the rows that the diffusion learns, and `diffusion`. Nothing is declared public.

The peer is dpmm's MST, which needs an environment of its own: `pip install dpmm==0.1.9`. That has no SDV, so this
file imports ours only where it is used. The peer is given each column's exact bounds and categories free.
"""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import pandas as pd

TABLES = ["adult", "churn2", "magic", "california"]
EPSILONS, DELTA = [0.5, 1.0, 3.0, 10.0], 1e-6
PEER_BINNING_SHARE = 0.1  # of ε
PEER_STEPS = 250, 1000  # of its two solves. Its own 2,500 and 5,000 take minutes for each fit
Rows = Iterator[tuple[str, pd.DataFrame]]


@dataclass(frozen=True)
class Table:
    real: pd.DataFrame  # the rows to fit on
    test: pd.DataFrame
    categorical: list[str]
    target: str

    def metadata(self) -> Any:
        from sdv.metadata import Metadata

        columns = {name: {"sdtype": "categorical" if name in self.categorical else "numerical"} for name in self.real}
        return Metadata.load_from_dict({"tables": {"table": {"columns": columns}}})


def load(folder: Path, name: str) -> Table:
    entry = json.loads((folder / "manifest.json").read_text())["tables"][name]
    rows = pd.read_csv(folder / entry["file"], float_precision="round_trip")
    is_test = rows.pop("split") == "test"
    real, test = (rows[chosen].reset_index(drop=True) for chosen in (~is_test, is_test))
    categorical = entry["categorical_columns"] + [entry["target"]] * (entry["task"] != "regression")
    return Table(real, test, categorical, entry["target"])


def ours(table: Table, epsilon: float, train_steps: int | None) -> Rows:
    from sdv_tabddpm import TabDDPMSynthesizer
    from sdv_tabddpm.adapter.pipeline import plain_rows
    from sdv_tabddpm.adapter.versions import as_sdv_takes, only_frame

    real, metadata = table.real, table.metadata()
    synthesizer = TabDDPMSynthesizer(metadata, epsilon=epsilon, delta=DELTA, train_steps=train_steps, random_state=0)
    processed = synthesizer.preprocess(as_sdv_takes(real, metadata))
    yield "marginals", plain_rows(synthesizer, only_frame(processed))[list(real)]
    synthesizer.fit_processed_data(processed)
    yield "diffusion", only_frame(synthesizer.sample(len(real)))


def peer(table: Table, epsilon: float) -> Rows:
    from dpmm.models import mst
    from dpmm.pipelines import MSTPipeline

    real = table.real.assign(**{name: table.real[name].astype(str).astype("category") for name in table.categorical})
    domain = {
        name: {"categories": list(values.cat.categories)}
        if name in table.categorical
        else {"lower": values.min(), "upper": values.max()}
        for name, values in real.items()
    }
    solver, binning = mst.FactoredInference, PEER_BINNING_SHARE * epsilon

    def shortened(*arguments: object, iters: int, **options: object) -> object:
        return solver(*arguments, iters=PEER_STEPS[0], **options)

    with mock.patch.object(mst, "FactoredInference", shortened):
        model = MSTPipeline(
            epsilon=epsilon - binning,
            delta=DELTA,
            proc_epsilon=binning,
            n_jobs=1,
            gen_kwargs={"n_iters": PEER_STEPS[1]},
        )
        model.fit(real, domain)
    yield "mst", model.generate(n_records=len(real))


def scores(table: Table, paths: list[Path]) -> Iterator[dict[str, Any]]:
    """By the measures of `sdv-tabddpm benchmark`."""
    from sdv_tabddpm.evaluation.report import Evaluation, utility
    from sdv_tabddpm.measures import fidelity

    evaluation = Evaluation(table.real, table.metadata(), table.test, table.target, person=False)
    coding, task = evaluation.people.coding, evaluation.task
    yield {"rows": "real", "utility": utility(task, coding.real)}
    for path in paths:
        sides = coding.real, coding(pd.read_csv(path, float_precision="round_trip")), coding.categorical
        yield {
            "rows": path.stem,
            "utility": utility(task, sides[1]),
            "shape": fidelity.shape_error(*sides),
            "trend": fidelity.trend_error(*sides),
            "detection": fidelity.detect(*sides).auc,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("tables", nargs="*", default=TABLES)
    job = parser.add_mutually_exclusive_group()
    job.add_argument("--peer", action="store_true")
    job.add_argument("--score", action="store_true")
    parser.add_argument("--train-steps", type=int)
    parser.add_argument("--epsilons", type=float, nargs="+", default=EPSILONS)
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name in arguments.tables:
        table = load(arguments.folder, name)
        if arguments.score:
            paths = sorted(arguments.output.glob(f"{name}-*.csv"))
            print(pd.DataFrame(scores(table, paths)).round(3).to_string(index=False), flush=True)
            continue
        for epsilon in arguments.epsilons:
            started = time.process_time()
            for method, rows in peer(table, epsilon) if arguments.peer else ours(table, epsilon, arguments.train_steps):
                print(f"{name} at {epsilon:g}: {method} after {time.process_time() - started:.0f} CPU s", flush=True)
                rows.to_csv(arguments.output / f"{name}-{epsilon:g}-{method}.csv", index=False)


if __name__ == "__main__":
    main()
