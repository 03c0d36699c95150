"""Differentially private rows at several ε, from us or from a peer.

python benchmarks/private.py FOLDER OUTPUT [--peer] [--train-steps N] [--epsilons E...] [NAME...]

FOLDER holds manifest.json and the tables, whose `split` column marks the test rows. Each run writes
OUTPUT/NAME-EPSILON-METHOD.csv, with as many rows as were fitted, for scoring. Our methods are `marginals`, the rows
that the diffusion learns, and `diffusion`. Nothing is declared public.

The peer is dpmm's MST, which needs an environment of its own: `pip install dpmm==0.1.9`. It is given each column's
exact bounds and categories free.
"""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import pandas as pd

TABLES = ["adult", "churn2", "magic", "california"]
EPSILONS, DELTA = [0.5, 1.0, 3.0, 10.0], 1e-6
PEER_BINNING_SHARE = 0.1  # of ε
PEER_STEPS = 250, 1000  # of its two solves. Its own 2,500 and 5,000 take minutes for each fit
Rows = Iterator[tuple[str, pd.DataFrame]]


def load(folder: Path, name: str) -> tuple[pd.DataFrame, list[str]]:
    """The rows to fit on, and the categorical columns."""
    entry = json.loads((folder / "manifest.json").read_text())["tables"][name]
    rows = pd.read_csv(folder / entry["file"], float_precision="round_trip")
    rows = rows[rows.pop("split") != "test"].reset_index(drop=True)
    return rows, entry["categorical_columns"] + [entry["target"]] * (entry["task"] != "regression")


def ours(real: pd.DataFrame, categorical: list[str], epsilon: float, train_steps: int | None) -> Rows:
    from sdv.metadata import Metadata

    from sdv_tabddpm import TabDDPMSynthesizer
    from sdv_tabddpm.adapter.pipeline import plain_rows
    from sdv_tabddpm.adapter.versions import as_sdv_takes, only_frame

    columns = {name: {"sdtype": "categorical" if name in categorical else "numerical"} for name in real}
    metadata = Metadata.load_from_dict({"tables": {"table": {"columns": columns}}})
    synthesizer = TabDDPMSynthesizer(metadata, epsilon=epsilon, delta=DELTA, train_steps=train_steps, random_state=0)
    processed = synthesizer.preprocess(as_sdv_takes(real, metadata))
    yield "marginals", plain_rows(synthesizer, only_frame(processed))[list(real)]
    synthesizer.fit_processed_data(processed)
    yield "diffusion", only_frame(synthesizer.sample(len(real)))


def peer(real: pd.DataFrame, categorical: list[str], epsilon: float) -> Rows:
    from dpmm.models import mst
    from dpmm.pipelines import MSTPipeline

    real = real.assign(**{name: real[name].astype(str).astype("category") for name in categorical})
    domain = {
        name: {"categories": list(values.cat.categories)}
        if name in categorical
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("tables", nargs="*", default=TABLES)
    parser.add_argument("--peer", action="store_true")
    parser.add_argument("--train-steps", type=int)
    parser.add_argument("--epsilons", type=float, nargs="+", default=EPSILONS)
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name in arguments.tables:
        table = load(arguments.folder, name)
        for epsilon in arguments.epsilons:
            started = time.process_time()
            for method, rows in (
                peer(*table, epsilon) if arguments.peer else ours(*table, epsilon, arguments.train_steps)
            ):
                print(f"{name} at {epsilon:g}: {method} after {time.process_time() - started:.0f} CPU s", flush=True)
                rows.to_csv(arguments.output / f"{name}-{epsilon:g}-{method}.csv", index=False)


if __name__ == "__main__":
    main()
