"""Write one release's stored files, with the rows that it drew from them.

Run it in tests/, with that release installed and nothing newer on the path: python -m released.make released/v3
"""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sdv.cag import Inequality
from sdv.metadata import Metadata

from businesses import invoices
from helpers import fit
from released import make_datasets, make_flat, make_related
from released.surface import write_surface
from sdv_tabddpm import SMOTESynthesizer, TabDDPMSynthesizer, hookimpl, plugin_manager
from tabddpm_onnx import Sampler

ROWS = 40
SMALL = {"layers": [16, 16], "batch_size": 64, "random_state": 0}
RECIPES = {
    "default": {"train_steps": 60},
    "paper": {"train_steps": 60, "recipe": "paper", "target_column": "kind", "timesteps": 10},
}
CHECKPOINTS = {"half": {"train_steps": 60}, "watching": {}, "hiding": {"train_steps": 60, "min_count": 8}}
KNOWN = pd.DataFrame({"kind": ["web", "shop"] * 5})


def orders():
    """Legacy streams, because numpy promises that those never change."""
    random, count = np.random.RandomState(0), 200
    placed = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(random.randint(0, 365, count), "D"))
    net, tax = random.lognormal(3, 0.5, count).round(2), random.lognormal(1, 0.5, count).round(2)
    return pd.DataFrame(
        {
            "id": [f"K{index:04}" for index in range(count)],
            "email": [f"person{index}@example.org" for index in range(count)],
            "placed": placed.dt.strftime("%d.%m.%Y"),
            "sent": (placed + pd.to_timedelta(random.randint(0, 6, count), "D")).dt.strftime("%d.%m.%Y"),
            "kind": random.choice(["web", "shop", "phone"], count),
            "net": net,
            "tax": tax,
            "total": (net + tax).round(2),
            "stars": np.where(random.rand(count) < 0.3, np.nan, random.randint(1, 6, count)),
        }
    )


def build(kind=TabDDPMSynthesizer, **options):
    day = {"sdtype": "datetime", "datetime_format": "%d.%m.%Y"}
    columns = {name: {"sdtype": "numerical"} for name in orders()} | {
        "id": {"sdtype": "id", "regex_format": "K[0-9]{4}"},
        "email": {"sdtype": "email"},
        "placed": day,
        "sent": day,
        "kind": {"sdtype": "categorical"},
    }
    synthesizer = kind(Metadata.load_from_dict({"tables": {"t": {"columns": columns, "primary_key": "id"}}}), **options)
    synthesizer.add_constraints([Inequality("placed", "sent")])
    return synthesizer


def fitted(kind=TabDDPMSynthesizer, **options):
    synthesizer = build(kind, **options)
    synthesizer.fit({"t": orders()})
    return synthesizer


def rows_of_synthesizer(synthesizer):
    return pd.concat([synthesizer.sample(ROWS)["t"], synthesizer.sample_remaining_columns(KNOWN)["t"]])


def rows_of_export(path):
    sampler = Sampler(path)
    return pd.concat([sampler.sample(ROWS, seed=0), sampler.sample_remaining_columns(KNOWN, seed=1)])


class StopHalfway:
    @hookimpl
    def tabddpm_watch(self, report):
        return report.step >= 30


def with_a_speed_model(folder):
    folder.mkdir()
    synthesizer = fitted(**SMALL, train_steps=60, optimize="speed")
    synthesizer.save(folder / "speed.pkl")
    synthesizer.sample(ROWS)["t"].to_csv(folder / "speed.pkl.csv", index=False)


def with_a_guarantee(folder):
    folder.mkdir()
    synthesizer = fitted(**SMALL, train_steps=60, epsilon=50, public={"kind": ["web", "shop", "phone"]})
    synthesizer.save(folder / "private.pkl")
    rows_of_synthesizer(synthesizer).to_csv(folder / "private.pkl.csv", index=False)
    synthesizer.export_onnx(folder / "private.onnx")
    rows_of_export(folder / "private.onnx").to_csv(folder / "private.onnx.csv", index=False)


def main(folder):
    folder.mkdir()

    def keep(name, rows):
        rows.to_csv(folder / f"{name}.csv", index=False)

    for name, options in RECIPES.items():
        synthesizer = fitted(**SMALL, **options)
        synthesizer.save(folder / f"{name}.pkl")
        keep(f"{name}.pkl", rows_of_synthesizer(synthesizer))
        for stem, optimize in {name: "fidelity", **({"speed": "speed"} if name == "default" else {})}.items():
            synthesizer.export_onnx(folder / f"{stem}.onnx", optimize=optimize)
            keep(f"{stem}.onnx", rows_of_export(folder / f"{stem}.onnx"))
    smote = fitted(SMOTESynthesizer, target_column="kind", random_state=0)
    smote.save(folder / "smote.pkl")
    keep("smote.pkl", rows_of_synthesizer(smote))

    (folder / "rules").mkdir()  # from version 2: a table with every kind of rule
    fit(invoices()[0], layers=[16], train_steps=60).export_onnx(folder / "rules/invoices.onnx")
    keep("rules/invoices.onnx", Sampler(folder / "rules/invoices.onnx").sample(ROWS, seed=0))

    with_a_speed_model(folder / "fast")  # from version 2
    with_a_guarantee(folder / "private")  # from version 2
    make_related.main(folder / "related")  # from version 2
    make_datasets.main(folder / "datasets")  # from version 3
    make_flat.main(folder / "flat")  # from version 3
    write_surface(folder / "surface.json")

    for name, options in CHECKPOINTS.items():
        plugin_manager().register(stop := StopHalfway())
        fitted(**SMALL, **options, checkpoint_path=folder / f"{name}.ckpt")
        plugin_manager().unregister(stop)
    shutil.copy(folder / "half.ckpt", folder / "resumed.ckpt")
    resumed = fitted(**SMALL, **CHECKPOINTS["half"], checkpoint_path=folder / "resumed.ckpt")
    keep("half.ckpt", rows_of_synthesizer(resumed))


if __name__ == "__main__":
    os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"  # float32, which every processor has
    main(Path(sys.argv[1]))
