"""What a guarantee for each person costs, at several bounds on their rows.

python benchmarks/private_people.py [--tables NAME...] [--people N...] [--epsilon E] [--bounds N...] [--repeats N]

The purchases are made here. In the `even` table everyone has about eight. In the `skewed` one a few people have
hundreds, and those buy cheaply and online. In the `sparse` one 70% have one. Each line is the mean over the repeats,
for the rows that the diffusion would learn. A bound of 0 is the guarantee for each row.
"""

from __future__ import annotations

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from sdv.errors import InvalidDataError
from sdv.metadata import Metadata

from sdv_tabddpm import TabDDPMSynthesizer
from sdv_tabddpm.adapter.versions import as_sdv_takes, only_frame
from sdv_tabddpm.evaluation.report import prepare
from sdv_tabddpm.measures import fidelity

TABLES = ("even", "skewed", "sparse")
SDTYPES = {"customer_id": "id", "region": "categorical", "channel": "categorical"}
SDTYPES |= dict.fromkeys(("age", "salary", "total"), "numerical")


def purchases(people: int, table: str) -> pd.DataFrame:
    random = np.random.default_rng(0)
    zeal, age = random.normal(size=people) * (table == "skewed"), random.integers(18, 80, people)
    if table == "skewed":
        sizes = np.ceil(np.exp(1.3 + 1.2 * zeal)).astype(int)
    else:
        sizes = 1 + random.poisson(7, people) if table == "even" else random.geometric(0.7, people)
    own = {
        "customer_id": np.arange(people),
        "region": random.choice(list("ABCDEF"), people, p=[0.3, 0.25, 0.15, 0.1, 0.1, 0.1]),
        "age": age,
        "salary": random.lognormal(10 + age / 80, 0.3).round(),
    }
    rows, zeal = pd.DataFrame(own).loc[np.repeat(np.arange(people), sizes)], np.repeat(zeal, sizes)
    is_online = random.normal(0.6 * zeal - (rows["age"] - 50) / 30) > 0
    total = random.lognormal(np.log(rows["salary"] / 800) - 0.3 * zeal, 0.5).round(2)
    return rows.assign(channel=np.where(is_online, "web", "shop"), total=total).reset_index(drop=True)


def metadata_of(frame: pd.DataFrame) -> Metadata:
    return Metadata.load_from_dict({"tables": {"t": {"columns": {name: {"sdtype": SDTYPES[name]} for name in frame}}}})


def scores(real: pd.DataFrame, epsilon: float, bound: int) -> dict[str, float]:
    learned = real.drop(columns="customer_id")
    given, unit = (real, {"person": "customer_id", "max_rows_per_person": bound}) if bound else (learned, {})
    synthesizer = TabDDPMSynthesizer(metadata := metadata_of(given), epsilon=epsilon, **unit)
    try:
        made = only_frame(synthesizer._private(as_sdv_takes(given, metadata)))[list(learned)]
    except InvalidDataError:
        return {"refused": 1}
    coding = prepare(learned, metadata_of(learned), None, None)[0]
    sides = coding.real, coding(made), coding.categorical
    size = 100 * synthesizer._noisy_count / len(real)
    return {"refused": 0, "shape": fidelity.shape_error(*sides), "trend": fidelity.trend_error(*sides), "size %": size}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--people", type=int, nargs="+", default=[3000, 20_000])
    parser.add_argument("--epsilon", type=float, default=1.0)
    parser.add_argument("--bounds", type=int, nargs="+", default=[0, 1, 2, 4, 8])
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for people, table in product(arguments.people, arguments.tables):
        real = purchases(people, table)
        for bound in arguments.bounds:
            runs = pd.DataFrame(scores(real, arguments.epsilon, bound) for _ in range(arguments.repeats))
            print(table, f"{people=} rows={len(real)} {bound=}", runs.mean().round(1).to_dict(), flush=True)


if __name__ == "__main__":
    main()
