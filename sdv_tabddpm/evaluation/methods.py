"""The synthesizers that can be tuned and benchmarked, by name."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import pandas as pd
from sdv import single_table

from ..adapter.smote import SMOTESynthesizer
from ..adapter.synthesizer import TabDDPMSynthesizer
from ..adapter.versions import as_sdv_takes, only_frame

CLASSES = {
    "default": TabDDPMSynthesizer,
    "paper": TabDDPMSynthesizer,
    "smote": SMOTESynthesizer,
    "copula": single_table.GaussianCopulaSynthesizer,
    "tvae": single_table.TVAESynthesizer,
    "ctgan": single_table.CTGANSynthesizer,
}


def base_settings(method: str, target: str | None) -> dict[str, Any]:
    """What a method must be told; all else is at its default."""
    settings: dict[str, Any] = {"recipe": "paper"} if method == "paper" else {}
    return settings | ({"target_column": target} if method in ("paper", "smote") else {})


def fitted(method: str, settings: Mapping[str, Any], rows: pd.DataFrame, metadata: Any) -> Any:
    seed = {"random_state": 0} if CLASSES[method] is TabDDPMSynthesizer else {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "We strongly recommend saving the metadata")
        synthesizer = CLASSES[method](metadata, **{**seed, **settings})
    synthesizer.fit(as_sdv_takes(rows, metadata))
    return synthesizer


def drawn(synthesizer: Any, rows: int) -> pd.DataFrame:
    return only_frame(synthesizer.sample(rows))
