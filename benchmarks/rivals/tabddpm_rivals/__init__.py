"""Offers the rivals in this folder to `sdv-tabddpm benchmark --rivals`."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

from sdv_tabddpm import hookimpl

# For each name: its file, the variable that names its Python if it needs its own, and its settings.
RIVALS: dict[str, tuple[str, str | None, dict[str, Any]]] = {
    "ctabgan": ("ctabgan.py", None, {"plus": False}),
    "ctabgan-plus": ("ctabgan.py", None, {"plus": True}),
    "argn": ("argn.py", "ARGN_PYTHON", {}),
    "arf": ("from_synthyverse.py", "SYNTHYVERSE_PYTHON", {"generator": "arf"}),
    "tabcascade": ("from_synthyverse.py", "SYNTHYVERSE_PYTHON", {"generator": "tabcascade"}),
    "tabdiff": ("from_synthyverse.py", "SYNTHYVERSE_PYTHON", {"generator": "tabdiff"}),
}


@hookimpl
def tabddpm_rival(name: str) -> dict[str, Any] | None:
    if name not in RIVALS:
        return None
    file, variable, settings = RIVALS[name]
    if variable and variable not in os.environ:
        raise ValueError(f"Set {variable} to the Python of the environment in which {name} is installed.")
    python = os.environ[variable] if variable else sys.executable
    return {"file": Path(__file__).with_name(file), "python": python, "settings": settings}
