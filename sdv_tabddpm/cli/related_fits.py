"""A command's fit of related tables."""

from __future__ import annotations

import argparse
import os
from typing import Any

import pandas as pd
from sdv.metadata import Metadata

from tabddpm_onnx.core.progress import stage

from .. import TabDDPMMultiTableSynthesizer
from ..adapter.versions import TAKES_DICTS
from ..sdtypes.detection import as_metadata
from ..table.foreign_keys import Tables
from .json_files import read_constraints
from .related_rows import Learnable


def fit_and_draw(
    learnable: Learnable, tables: Tables, scale: float, options: dict[str, Any], arguments: argparse.Namespace
) -> dict[str, pd.DataFrame]:
    pass
