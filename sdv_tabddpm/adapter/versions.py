"""SDV 2 passes `{table name: frame}` where SDV 1 passes a frame. These work on both."""

from __future__ import annotations

from typing import Any

import pandas as pd
import sdv

TAKES_DICTS = int(sdv.__version__.split(".")[0]) >= 2


def only_frame(data: Any) -> pd.DataFrame:
    frame: pd.DataFrame = next(iter(data.values())) if isinstance(data, dict) else data
    return frame


def as_sdv_takes(frame: pd.DataFrame, metadata: Any) -> Any:
    return {next(iter(metadata.tables)): frame} if TAKES_DICTS else frame
