"""Related tables on disk: their part of a saved synthesizer, and their checkpoints."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from pathlib import Path

import pandas as pd

from tabddpm_onnx.core.families.plan import read_plan, write_plan
from tabddpm_onnx.core.formats.records import Data

from ..model.families import FittedFamilies
from ..model.options import Options
from . import saved
from .checkpoint import CheckpointFile, is_of_unhidden_rows


def write_families(fitted: FittedFamilies) -> Data:
    """Without `fitted.tables`, which their own synthesizers store."""
    choosers = {name: saved.write_table(table) for name, table in fitted.choosers.items()}
    # The first release of related tables looks for their version only here.
    return {
        "format_version": saved.FORMAT_VERSION,
        "plan": write_plan(fitted.plan),
        "choosers": choosers,
        "kept": fitted.kept,
    }


def read_families(data: Data) -> FittedFamilies:
    choosers = {name: saved.read_table(table) for name, table in data["choosers"].items()}
    return FittedFamilies(read_plan(data["plan"]), {}, choosers, data["kept"])


class CheckpointFolder:
    """A file for each network. Those that are finished stay until all are."""

    def __init__(self, path: str) -> None:
        self.path, self.files, self.is_unhidden = Path(path), list[Path](), is_of_unhidden_rows(path)
        if self.path.exists() and not self.path.is_dir():
            raise ValueError(
                f"{path} is a file, but the checkpoint of related tables is a folder. Choose another path."
            )

    def __call__(self, name: str, rows: pd.DataFrame, options: Options) -> CheckpointFile:
        self.path.mkdir(exist_ok=True)
        self.files.append(self.path / f"{hashlib.sha256(ascii(name).encode()).hexdigest()[:16]}.ckpt")
        return CheckpointFile(str(self.files[-1]), rows, options, self.is_unhidden)

    def remove(self) -> None:
        for file in self.files:
            file.unlink(missing_ok=True)
        with suppress(OSError):  # the user has other files in it
            self.path.rmdir()
