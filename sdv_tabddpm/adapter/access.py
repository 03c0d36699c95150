"""What the commands need of a synthesizer, and SDV does not offer in public."""

from __future__ import annotations

import pandas as pd

from .making_up import seed_generators
from .synthesizer import TabDDPMSynthesizer


def keep_checkpoint(synthesizer: TabDDPMSynthesizer, keep: bool) -> None:
    """Whether a finished fit leaves its checkpoint, for the caller to remove once the result is stored."""
    synthesizer._keeps_checkpoint = keep


def start_sampling(synthesizer: TabDDPMSynthesizer, seed: int | None) -> None:
    synthesizer._validate_fit_before_sample()
    if seed is not None:
        synthesizer._set_random_state(seed)
        keys = [name for name, each in synthesizer._declared().items() if each.is_key and synthesizer._keeps_its_keys]
        seed_generators(synthesizer._data_processor, seed, synthesizer.random_state, apart_from=keys)


def check_enough_keys(synthesizer: TabDDPMSynthesizer, rows: int) -> None:
    """For a caller that samples in several calls."""
    synthesizer._check_keys([pd.DataFrame(index=pd.RangeIndex(rows))])


def sample_quietly(synthesizer: TabDDPMSynthesizer, rows: int) -> pd.DataFrame:
    return synthesizer._sample_with_progress_bar(rows, show_progress_bar=False)
