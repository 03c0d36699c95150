"""TabularARGN, from `mostlyai-engine`."""

from __future__ import annotations

import time
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import pandas as pd
from mostlyai.engine import TabularARGN
from mostlyai.engine._tabular import training

ENCODINGS = {"numerical": "TABULAR_NUMERIC_AUTO", "datetime": "TABULAR_DATETIME"}


def fit(rows: pd.DataFrame, columns: dict[str, Any], target: str | None, seconds: float | None) -> SimpleNamespace:
    encodings = {name: ENCODINGS.get(entry["sdtype"], "TABULAR_CATEGORICAL") for name, entry in columns.items()}
    # Value protection hides rare labels and extremes. No other method here does so, and it would cost fidelity.
    model = TabularARGN(tgt_encoding_types=encodings, value_protection=False, random_state=0, verbose=1)
    if seconds:
        model.set_params(max_training_time=seconds / 60)
    stopper = training.EarlyStopper(val_loss_patience=4)  # the engine's own, kept to ask whether it ended the fit
    with mock.patch.multiple(
        training,
        time=SimpleNamespace(time=time.thread_time),  # on this clock a busy machine takes nothing from the limit
        EarlyStopper=lambda **_: stopper,
    ):
        model.fit(rows)
    epochs = float(pd.read_csv(next(Path(model.workspace_path_).rglob("progress-messages.csv")))["epoch"].max())
    if stopper.val_loss_cnt > stopper.val_loss_patience:
        ended_by = "early stop"
    else:
        ended_by = "epoch limit" if epochs >= model.max_epochs else "time limit"
    notes = {"version": version("mostlyai-engine"), "ended_by": ended_by, "epochs": epochs}
    return SimpleNamespace(sample=model.sample, notes=notes)
