"""A fit in progress, on disk."""

from __future__ import annotations

import hashlib
import io
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from tabddpm_onnx._atomic import replacing
from tabddpm_onnx._layout import Field, Layout

from .diffusion.settings import Settings
from .diffusion.training import Trainer

FORMAT_VERSION = 1
OPTIONS = (
    *("recipe", "target_column", "random_state", "epochs", "train_steps", "max_fit_seconds"),
    *("layers", "learning_rate", "batch_size", "timesteps", "denoiser"),
)


@dataclass(frozen=True)
class Plan:
    """What a fit decided at its start. A checkpoint holds it, so that a release with other defaults can resume."""

    layout: Layout
    settings: Settings
    seed: int


class Checkpoint:
    """It belongs to one table, one set of the user's options and one kind of device."""

    def __init__(self, processed: pd.DataFrame, options: Mapping[str, Any], device: torch.device) -> None:
        self.path = Path(options["checkpoint_path"])
        chosen = {name: np.asarray(options[name]).tolist() for name in OPTIONS if options[name] is not None}
        digest = hashlib.sha256(repr((chosen, device.type)).encode())
        for name in sorted(processed.columns):
            digest.update(name.encode() + pd.util.hash_pandas_object(processed[name], index=False).to_numpy().tobytes())
        self.fingerprint = digest.hexdigest()

    def read(self) -> tuple[Plan, dict[str, Any]] | None:
        """The plan and the trainer's state, if the file exists."""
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
        layout = Layout([Field(**field) for field in stored["fields"]])
        return Plan(layout, Settings(**stored["settings"]), stored["seed"]), stored["trainer"]

    def write(self, plan: Plan, trainer: Trainer) -> None:
        stored = {
            "tabddpm_checkpoint": FORMAT_VERSION,
            "fingerprint": self.fingerprint,
            "fields": [asdict(field) for field in plan.layout.fields],
            "settings": asdict(plan.settings),
            "seed": plan.seed,
            "trainer": trainer.state(),
        }
        content = io.BytesIO()  # torch's own writer reports a full disk as an obscure RuntimeError
        torch.save(stored, content)
        with replacing(self.path) as scratch:
            scratch.write_bytes(content.getbuffer())
