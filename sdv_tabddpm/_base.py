"""What all our synthesizers change in SDV's base class: the default transformers, and safe saving."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from sdv.single_table.base import BaseSingleTableSynthesizer

from tabddpm_onnx._atomic import replacing

from .table.transformers import set_default_transformers


def check_format_version(state: Mapping[str, Any], newest: int) -> None:
    if state["_format_version"] > newest:
        raise ValueError("This synthesizer was saved by a newer sdv-tabddpm. Upgrade the package to load it.")


class Synthesizer(BaseSingleTableSynthesizer):  # type: ignore[misc]
    def save(self, filepath: str | os.PathLike[str]) -> None:
        """Write the synthesizer for `sdv.utils.load_synthesizer`. A failure leaves any earlier file whole."""
        with replacing(filepath) as scratch:
            super().save(scratch)

    def _update_default_transformers(self) -> None:
        set_default_transformers(
            self._data_processor, enforce_rounding=self.enforce_rounding, enforce_bounds=self.enforce_min_max_values
        )

    def add_constraints(self, constraints: list[Any]) -> None:
        super().add_constraints(constraints)
        self._update_default_transformers()
