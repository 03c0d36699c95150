"""What differs between the two recipes in the network, its training and its sampling."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Settings:
    """Everything that decides how a model is built, trained and sampled."""

    denoiser: str
    layers: tuple[int, ...]
    timesteps: int
    sampling_steps: int | None  # None: every timestep
    schedule: Literal["cosine", "power"]
    regress_on: Literal["noise", "velocity"]
    prior: Literal["uniform", "mask"]
    solver: Literal["ancestral", "multistep", "corrected"]  # the second is that of formats 1 and 2
    known_row_share: float  # training rows in which random columns are given, not noised
    optimizer: Literal["adamw", "muon"]
    learning_rate: float
    batch_size: int
    train_steps: int | None  # None: the clock alone sets the length
    warm_up_steps: int
    cool_down: float  # share of the fit in which the learning rate falls to zero
    held_out_share: float


PAPER = Settings(
    denoiser="mlp",
    layers=(256, 256),
    timesteps=100,
    sampling_steps=None,
    schedule="cosine",
    regress_on="noise",
    prior="uniform",
    solver="ancestral",
    known_row_share=0.0,
    optimizer="adamw",
    learning_rate=4e-4,  # the paper's 2e-3 for adult is too high for this network: it fails on abalone
    batch_size=256,
    train_steps=30_000,
    warm_up_steps=0,
    cool_down=1.0,
    held_out_share=0.0,
)

DEFAULT = Settings(
    denoiser="residual",
    layers=(256, 256, 256),
    timesteps=1000,
    sampling_steps=32,
    schedule="power",
    regress_on="velocity",
    prior="mask",
    solver="corrected",
    known_row_share=0.25,
    optimizer="muon",
    learning_rate=3e-3,
    batch_size=1024,
    train_steps=4000,
    warm_up_steps=20,
    cool_down=0.6,
    held_out_share=0.1,
)
