"""Synthesizers that plugins bring to the benchmark. Each is fitted and sampled in a process of its own."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from tabddpm_onnx.core.io.files import replacing

from ..hookspecs import plugin_manager
from . import timing


@dataclass(frozen=True)
class Rival:
    """What `tabddpm_rival` returned."""

    file: str | os.PathLike[str]
    python: str | os.PathLike[str] = sys.executable
    settings: Mapping[str, Any] = field(default_factory=dict)

    def run(self, real: pd.DataFrame, arguments: Mapping[str, Any], sample: Path) -> dict[str, Any]:
        """Write its rows to `sample` and what it prints to a log beside them. Return its timings and notes."""
        log = sample.with_suffix(".log")
        with tempfile.TemporaryDirectory() as name, log.open("wb") as printed:
            folder = Path(name)
            job = {"file": os.path.abspath(self.file), "arguments": {**arguments, **self.settings}}
            (folder / timing.JOB).write_text(json.dumps(job), "utf-8")
            timing.write_parquet(real, folder / timing.REAL)
            command = [os.fspath(self.python), "-u", timing.__file__, name]
            status = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=printed, stderr=printed)
            if status or not (folder / timing.FIGURES).exists():
                last_line = log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
                raise RuntimeError(f"its process ended with status {status} ({last_line or 'no output'}). See {log}.")
            with replacing(sample) as scratch:
                shutil.copyfile(folder / timing.SAMPLE, scratch)
            return json.loads((folder / timing.FIGURES).read_bytes())


def find_rival(name: str, taken: tuple[str, ...]) -> Rival:
    if not re.fullmatch(r"\w[\w+-]*", name) or name.casefold() in taken:
        raise ValueError(
            f"{name!r} cannot name a rival. Use letters, digits, _, + and -, and none of {', '.join(taken)}."
        )
    if (offer := plugin_manager().hook.tabddpm_rival(name=name)) is None:
        raise ValueError(f"No plugin offers the rival {name!r}. Install the package that has it.")
    try:
        rival = Rival(**offer)
    except TypeError as error:
        raise ValueError(
            f'For {name!r}, `tabddpm_rival` must return a dict of "file" and optionally "python" and "settings".'
        ) from error
    if not os.path.isfile(rival.file):
        raise FileNotFoundError(f"The rival {name!r} needs the file {rival.file}, which is missing.")
    if not shutil.which(os.fspath(rival.python)):
        raise FileNotFoundError(f"The rival {name!r} needs the Python at {rival.python}, which is missing.")
    return rival
