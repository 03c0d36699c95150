"""A command's fit, which is not lost to whatever goes wrong after it."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from tabddpm_onnx.core.commands import describe_error
from tabddpm_onnx.core.io.progress import say, stage

from .. import TabDDPMSynthesizer
from ..adapter.access import keeping_checkpoint
from ..adapter.private import noisy_count
from ..adapter.versions import as_sdv_takes
from .json_files import add_constraints
from .rescue import private_path, rescuing


class Fit:
    """Making one prepares the table, which refuses what cannot be learned."""

    def __init__(self, real: pd.DataFrame, metadata: Any, options: dict[str, Any], arguments: argparse.Namespace):
        self.checkpoint = options.get("checkpoint_path")
        self.synthesizer = TabDDPMSynthesizer(
            metadata, verbose=not arguments.quiet, random_state=arguments.seed, **options
        )
        add_constraints(self.synthesizer, arguments.constraints)
        with stage("Preparing", shown=not arguments.quiet):
            self._processed = self.synthesizer.preprocess(as_sdv_takes(real, metadata))

    @property
    def noisy_count(self) -> int:
        return noisy_count(self.synthesizer)

    def _train(self, partly_trained: str | None) -> None:
        resume = f"Run the same command to resume from {self.checkpoint}."
        try:
            with keeping_checkpoint(self.synthesizer):
                self.synthesizer.fit_processed_data(self._processed)
        except SystemExit:
            if self.checkpoint and os.path.exists(self.checkpoint):
                say(f"Terminated. {resume}")
            raise
        except KeyboardInterrupt:
            # A half-trained model must not pass for a finished one, so only the checkpoint is kept.
            if self.checkpoint and os.path.exists(self.checkpoint):
                message = f"interrupted. {resume}"
            elif partly_trained and self.synthesizer.get_info()["is_fit"]:
                self.synthesizer.save(partly_trained)
                message = f"interrupted. The partly trained synthesizer is in {partly_trained}."
            else:
                message = "interrupted, and nothing was written. With --checkpoint FILE a fit can be resumed."
            raise KeyboardInterrupt(message) from None

    def _say_rules(self) -> None:
        if rules := self.synthesizer.get_rules()["rule"].tolist():
            source = "real" if self.synthesizer.epsilon is None else "private"
            say("\n  ".join([f"Rules found in the {source} rows, which synthetic rows keep too:", *rules]))

    def _say_guarantee(self) -> None:
        if (epsilon := self.synthesizer.epsilon) is not None:
            say(f"Differentially private for each row: epsilon={epsilon:g}, delta={self.synthesizer.delta:g}.")

    def _way_on(self) -> str:
        if self.checkpoint and os.path.exists(self.checkpoint):
            return f"The finished fit is in {self.checkpoint}: run the command again, and it goes on from there."
        try:
            self.synthesizer.save(rescued := private_path("model.pkl"))
        except OSError as error:
            return f"The fit could not be saved either ({describe_error(error)}). --checkpoint FILE would keep it."
        return f"The finished fit is saved: go on with `sdv-tabddpm sample {rescued}`."

    @contextmanager
    def finished(self, partly_trained: str | None = None) -> Iterator[TabDDPMSynthesizer]:
        """Train, and keep the fit safe until the block has stored what it makes of it."""
        self._train(partly_trained)
        with rescuing(self._way_on):
            self._say_rules()
            self._say_guarantee()
            yield self.synthesizer
        if self.checkpoint:
            Path(self.checkpoint).unlink(missing_ok=True)
