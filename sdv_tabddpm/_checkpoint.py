"""A fit in progress, on disk."""

from __future__ import annotations

import hashlib
import io
import os
from pathlib import Path
from typing import Any

import torch

from tabddpm_onnx._atomic import replacing

from .diffusion.rows import Rows
from .diffusion.settings import Settings
from .diffusion.training import Trainer

FORMAT_VERSION = 1


class Checkpoint:
    """It belongs to one table, one set of settings and one kind of device."""

    def __init__(self, path: str | os.PathLike[str], rows: Rows, settings: Settings, *more: object) -> None:
        self.path = Path(path)
        digest = hashlib.sha256(repr((settings, more)).encode())
        for part in (rows.low, rows.high, rows.codes):
            digest.update(part.contiguous().numpy().data)
        self.fingerprint = digest.hexdigest()

    def read(self) -> dict[str, Any] | None:
        """The seed and trainer state to go on from, if the file exists."""
        if not self.path.exists():
            return None
        try:
            stored: dict[str, Any] = torch.load(self.path, map_location="cpu", weights_only=True)
            version, fingerprint = stored["tabddpm_checkpoint"], stored["fingerprint"]
        except Exception as error:  # torch reports a foreign file in a dozen ways
            raise ValueError(f"{self.path} is not a TabDDPM checkpoint. Choose another `checkpoint_path`.") from error
        if version > FORMAT_VERSION:
            raise ValueError(f"{self.path} was written by a newer sdv-tabddpm. Upgrade the package.")
        if fingerprint != self.fingerprint:
            raise ValueError(
                f"{self.path} is from a fit with other data, settings or device. Delete it, or choose another "
                "`checkpoint_path`."
            )
        return stored

    def write(self, trainer: Trainer) -> None:
        stored = {
            "tabddpm_checkpoint": FORMAT_VERSION,
            "fingerprint": self.fingerprint,
            "seed": trainer.seed,
            "trainer": trainer.state(),
        }
        content = io.BytesIO()  # torch's own writer reports a full disk as an obscure RuntimeError
        torch.save(stored, content)
        with replacing(self.path) as scratch:
            scratch.write_bytes(content.getbuffer())
