"""The versions of SDV. Version 2 passes `{table name: frame}` where version 1 passes a frame."""

from __future__ import annotations

import warnings
from typing import Any

import pandas as pd
import sdv

TAKES_DICTS = int(sdv.__version__.split(".")[0]) >= 2
TESTED = {1: 38, 2: 0}  # the newest tested minor version of each major one


def warn_if_untested() -> None:
    major, minor = map(int, sdv.__version__.split(".")[:2])
    if minor > TESTED.get(major, -1):
        tested = " and ".join(f"{major}.{minor}" for major, minor in TESTED.items())
        warnings.warn(
            f"sdv-tabddpm is tested with SDV {tested}, and this is {sdv.__version__}. It relies on private parts of "
            "SDV: if anything fails, upgrade sdv-tabddpm or install a tested SDV.",
            stacklevel=2,
        )


def only_frame(data: Any) -> pd.DataFrame:
    frame: pd.DataFrame = next(iter(data.values())) if isinstance(data, dict) else data
    return frame


def as_sdv_takes(frame: pd.DataFrame, metadata: Any) -> Any:
    return {next(iter(metadata.tables)): frame} if TAKES_DICTS else frame
