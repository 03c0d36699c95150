"""The JSON file of a report or an audit."""

from __future__ import annotations

import json
import os
from typing import Any

from tabddpm_onnx.core.io.files import replacing

FORMAT_VERSION = 1


def save_figures(figures: dict[str, Any], path: str | os.PathLike[str]) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(figures, indent=2, allow_nan=False) + "\n", "utf-8")
