"""A fit in progress, on disk."""

from __future__ import annotations

import hashlib
import io
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from tabddpm_onnx.core.drawing.pipeline import null_flag
from tabddpm_onnx.core.formats.records import layout_from_version_1, read_layout, write_layout
from tabddpm_onnx.core.io.files import replacing

from ..model.course import FitPlan
from ..model.network import choose_device
from ..model.options import Options
from .records import LESSON, SETTINGS, read_lesson, refuse_newer

FORMAT_VERSION = 3
WITHOUT_EFFECT = {"verbose", "enable_gpu", "checkpoint_path"}  # on the model; any other option is in the fingerprint
OPTIONS_OF_VERSION_1 = (
    *("recipe", "target_column", "random_state", "epochs", "train_steps", "max_fit_seconds"),
    *("layers", "learning_rate", "batch_size", "timesteps", "denoiser"),
)


def _fingerprint(processed: pd.DataFrame, options: Options, version: int) -> str:
    values = vars(options)
    names = OPTIONS_OF_VERSION_1 if version == 1 else sorted(values.keys() - WITHOUT_EFFECT)
    chosen = {name: np.asarray(values[name]).tolist() for name in names if values[name] is not None}
    digest = hashlib.sha256(repr((chosen, choose_device(options.enable_gpu).type)).encode())
    for name in sorted(processed.columns):
        if version == 1 and name.endswith(null_flag("")):
            continue
        digest.update(name.encode() + pd.util.hash_pandas_object(processed[name], index=False).to_numpy().tobytes())
    return digest.hexdigest()


def _load(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        if part := archive.testzip():  # torch does not look at the checksums that it writes
            raise zipfile.BadZipFile(part)
    return dict(torch.load(path, map_location="cpu", weights_only=True))


def is_of_unhidden_rows(path: str | None) -> bool:
    """Whether the fit in that file or folder began before format 3, which hides rare values by default."""
    if path is None:
        return False
    with suppress(Exception):  # `CheckpointFile.read` says what is wrong with a file
        stored = _load(min(Path(path).glob("*.ckpt"), default=Path(path)))
        return bool(stored["tabddpm_checkpoint"] < 3 or stored.get("is_unhidden"))
    return False


class CheckpointFile:
    """It belongs to one table, one set of options and one kind of device."""

    def __init__(self, path: str, processed: pd.DataFrame, options: Options, is_unhidden: bool = False) -> None:
        self.path, self.processed, self.options, self.is_unhidden = Path(path), processed, options, is_unhidden
        self.fingerprint = _fingerprint(processed, options, FORMAT_VERSION)

    def read(self) -> tuple[FitPlan, dict[str, Any]] | None:
        if not self.path.exists():
            return None
        try:
            stored = _load(self.path)
            version, fingerprint = stored["tabddpm_checkpoint"], stored["fingerprint"]
        except Exception as error:  # torch reports a foreign file in a dozen ways
            raise ValueError(
                f"{self.path} is not a TabDDPM checkpoint, or is damaged. Delete it, or choose another path."
            ) from error
        refuse_newer(version, FORMAT_VERSION, self.path)
        if fingerprint != _fingerprint(self.processed, self.options, version):
            raise ValueError(
                f"{self.path} is from a fit with other data, settings or device. Delete it, or choose another path."
            )
        if version == 1:
            stored["layout"] = layout_from_version_1(stored["fields"])
        plan = FitPlan(
            read_layout(stored["layout"]), SETTINGS.read(stored["settings"]), stored["seed"], read_lesson(stored)
        )
        return plan, {name: stored.get(name) for name in ("trainer", "student")}

    def write(self, plan: FitPlan, state: dict[str, Any]) -> None:
        stored = {
            "tabddpm_checkpoint": FORMAT_VERSION,
            "fingerprint": self.fingerprint,
            "layout": write_layout(plan.layout),
            "settings": SETTINGS.write(plan.settings),
            "is_unhidden": self.is_unhidden,
            "seed": plan.seed,
            "lesson": plan.lesson and LESSON.write(plan.lesson),
            **state,
        }
        content = io.BytesIO()  # torch's own writer reports a full disk as an obscure RuntimeError
        torch.save(stored, content)
        with replacing(self.path) as scratch:
            scratch.chmod(0o600)  # it holds the teacher
            scratch.write_bytes(content.getbuffer())
