"""The stored forms that saved tables and checkpoints share."""

from __future__ import annotations

from tabddpm_onnx.core.formats.records import Record

from ..diffusion.settings import Settings

SETTINGS = Record(
    Settings,
    """denoiser layers timesteps sampling_steps schedule regress_on prior solver known_row_share optimizer
    learning_rate batch_size train_steps warm_up_steps cool_down held_out_share""",
)


def refuse_newer(version: int, newest: int, what: object) -> None:
    if version > newest:
        raise ValueError(f"{what} was written by a newer sdv-tabddpm. Upgrade the package to open it.")
