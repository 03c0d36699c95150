"""Tables, and one way to fit and sample on either SDV."""

import subprocess
import sys
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from sdv.metadata import Metadata
from sdv.sampling import Condition

from sdv_tabddpm import TabDDPMSynthesizer
from sdv_tabddpm.adapter.versions import as_sdv_takes, only_frame
from sdv_tabddpm.detect.cells import typed_table
from sdv_tabddpm.io import reading
from tabddpm_onnx import Sampler

ROOT = Path(__file__).parent.parent
RELEASED = ROOT / "tests/released"
SMALL = {"layers": [64, 64], "batch_size": 256, "learning_rate": 0.01, "random_state": 0}


def rng(seed=0):
    return np.random.default_rng(seed)


def people(rows=2000, seed=0):
    random = rng(seed)
    group = random.choice(["a", "b", "c"], rows, p=[0.5, 0.3, 0.2])
    height = (150 + 15 * (group == "b") + 30 * (group == "c") + random.normal(0, 3, rows)).round(1)
    employed = random.random(rows) < 0.7
    frame = pd.DataFrame(
        {
            "id": np.arange(rows),
            "group": group,
            "height": height,
            "weight": (height - 100 + random.normal(0, 2, rows)).round(2),
            "children": random.integers(0, 4, rows) * 2,
            "employed": employed,
            "salary": np.where(employed, random.lognormal(10, 0.3, rows).round(), np.nan),
            "born": pd.Timestamp("1990-01-01") + pd.to_timedelta(((height - 140) * 100).round(), "D"),
        }
    )
    return frame, {"id": "id"}


def metadata_for(frame, sdtypes=None, key=None):
    by_kind = {"i": "numerical", "u": "numerical", "f": "numerical", "b": "boolean", "M": "datetime"}
    columns = {}
    for name, dtype in frame.dtypes.items():
        entry = (sdtypes or {}).get(name, by_kind.get(dtype.kind, "categorical"))
        columns[str(name)] = entry if isinstance(entry, dict) else {"sdtype": entry}
    table = {"columns": columns} | ({"primary_key": key} if key else {})
    return Metadata.load_from_dict({"tables": {"table": table}})


def build(frame, sdtypes=None, key=None, constraints=(), transformers=None, **options):
    length = {} if {"epochs", "max_fit_seconds"} & set(options) else {"train_steps": 5}
    synthesizer = TabDDPMSynthesizer(metadata_for(frame, sdtypes, key), **SMALL | length | options)
    if constraints:
        synthesizer.add_constraints(list(constraints))
    if transformers:
        synthesizer.auto_assign_transformers(given(synthesizer, frame))
        synthesizer.update_transformers(transformers)
    return synthesizer


def given(synthesizer, frame):
    return as_sdv_takes(frame, synthesizer.get_metadata())


def fit(frame, *arguments, **options):
    synthesizer = build(frame, *arguments, **options)
    synthesizer.fit(given(synthesizer, frame))
    return synthesizer


def sample(synthesizer, rows, **options):
    return only_frame(synthesizer.sample(rows, **options))


class Fitted:
    """A synthesizer and its export, behind the same three calls."""

    def __init__(self, real, synthesizer, folder):
        self.real, self.synthesizer, self.folder = real, synthesizer, folder

    @cached_property
    def path(self):
        self.synthesizer.export_onnx(self.folder / "model.onnx")
        return self.folder / "model.onnx"

    @cached_property
    def sampler(self):
        return Sampler(self.path, threads=1)

    def sample(self, side, rows):
        self.synthesizer.reset_sampling()
        return self.sampler.sample(rows, seed=0) if side == "export" else sample(self.synthesizer, rows)

    def complete(self, side, known):
        if side == "export":
            return self.sampler.sample_remaining_columns(known, seed=0)
        self.synthesizer.reset_sampling()
        return only_frame(self.synthesizer.sample_remaining_columns(known))

    def given(self, side, conditions, rows):
        if side == "export":
            return self.sampler.sample(rows, seed=0, conditions=conditions)
        self.synthesizer.reset_sampling()
        return only_frame(self.synthesizer.sample_from_conditions([Condition(conditions, num_rows=rows)]))

    def impute(self, side, frame):
        self.synthesizer.reset_sampling()
        return self.sampler.impute(frame, seed=0) if side == "export" else self.synthesizer.impute(frame)

    def both(self, rows):
        return [self.sample(side, rows) for side in ("synthesizer", "export")]


def run_python(code, *arguments, returncode=0, **options):
    """In a new process, which can import this module."""
    preamble = f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r})\n"
    command = [sys.executable, "-c", preamble + code, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == returncode, result.stderr
    return result.stdout


def linked(rows, seed):
    """Every column depends on `size`, so that shuffling the columns destroys something."""
    random = rng(seed)
    size = random.normal(size=rows)
    return pd.DataFrame(
        {
            "size": size,
            "double": 2 * size + random.normal(0, 0.3, rows),
            "other": size + random.normal(0, 1, rows),
            "sign": np.where(size > 0, "plus", "minus"),
        }
    )


def shuffled(frame):
    return pd.DataFrame({name: rng(seed).permutation(frame[name]) for seed, name in enumerate(frame)})


def read_table(source, sdtypes=None, decimal=None, **options):
    """Read and typed, as `synthesize` has it before it detects anything."""
    dataset = reading.read(source, reading.Reading(**options))
    return typed_table(dataset.only_table, dataset.schema.tables[dataset.only_name], sdtypes or {}, decimal)[0]
