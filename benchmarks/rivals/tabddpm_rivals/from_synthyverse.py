"""ARF, TabCascade and TabDiff, as `synthyverse` implements them."""

from __future__ import annotations

import sys
import time
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any
from unittest import mock

import pandas as pd
from synthyverse import generators
from synthyverse.generators.config import NETWORK_SIZE_CONFIGS

NETWORKS = {"tabcascade": "TabCascadeGenerator", "tabdiff": "TabDiffGenerator"}
BATCH = 256
TRIAL_STEPS = 40


def _train_within(seconds: float, generator: str, rows: pd.DataFrame, labels: list[str]) -> tuple[Any, dict[str, Any]]:
    """At their default size, a CPU would get through a few steps of the warm-up. So take the library's small networks
    and a small batch, and fit the schedule to the time by a short trial, which is not charged to the limit."""
    kind = getattr(generators, NETWORKS[generator])
    readings: list[float] = []

    def clock() -> float:
        readings.append(time.thread_time())  # on this clock a busy machine takes nothing from the limit
        return readings[-1]

    def trained(steps: int, limit: float | None) -> Any:
        settings = NETWORK_SIZE_CONFIGS[generator]["small"] | {"batch_size": BATCH, "training_steps": steps}
        if generator == "tabcascade":
            settings["num_steps_warmup"] = max(1, steps // 30)  # the share that it has by default
        with mock.patch.object(sys.modules[kind.__module__], "time", SimpleNamespace(monotonic=clock)):
            return kind(**settings, cap_train_time=limit).fit(rows, labels)

    trained(TRIAL_STEPS, None)
    each_step = pd.Series(readings).diff()[1::2]  # the library reads the clock before and after each
    planned = max(1, int(seconds / each_step[len(each_step) // 2 :].mean()))
    model = trained(planned, seconds)
    ended_by = "time limit" if model.trained_steps_ < planned else "step limit"
    return model, {"planned_steps": planned, "steps": model.trained_steps_, "ended_by": ended_by}


def fit(
    rows: pd.DataFrame, columns: dict[str, Any], target: str | None, seconds: float | None, generator: str
) -> SimpleNamespace:
    labels = [name for name, entry in columns.items() if entry["sdtype"] != "numerical"]
    notes: dict[str, Any] = {}
    if generator == "arf":
        model = generators.ARFGenerator().fit(rows, labels)  # it takes no limit, and stops by itself
    elif seconds:
        model, notes = _train_within(seconds, generator, rows, labels)
    else:
        model = getattr(generators, NETWORKS[generator])().fit(rows, labels)
    return SimpleNamespace(sample=model.generate, notes={"version": version("synthyverse"), **notes})
